"""LeaderWorkerSet, an optional kind."""
