"""What `tidegate status` says of a workload."""
