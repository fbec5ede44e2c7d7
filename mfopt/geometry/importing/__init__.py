"""From the curves in a blade file to a `Machine`."""
