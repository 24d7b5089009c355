"""The reconciler of LeaderWorkerSets."""
