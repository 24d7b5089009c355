"""Observe the caches, ask `planning` what to do, and apply the answer."""
