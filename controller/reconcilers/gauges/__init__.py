"""Gauges about workloads, read from the leader's caches at scrape time."""
