"""The proxy's accuracy and speed on the shipped rows."""
