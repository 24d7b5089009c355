"""`tidegate adopt`."""
