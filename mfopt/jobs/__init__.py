"""Run a command in a folder, here or on a cluster."""
