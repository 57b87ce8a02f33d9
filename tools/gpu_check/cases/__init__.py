"""The scripts that run in child processes."""
