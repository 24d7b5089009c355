"""What a LeaderWorkerSet has that a set lacks: its names, variables, claims and status."""
