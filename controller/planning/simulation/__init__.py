"""Runs the planners on a cluster made of plain data."""
