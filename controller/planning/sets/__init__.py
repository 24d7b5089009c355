"""Keeps a published import path working. The code is in `planning.workload`."""
