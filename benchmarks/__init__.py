"""`make bench`: Tidegate and its baselines, in turn, on one local control plane."""
