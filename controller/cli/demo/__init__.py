"""`tidegate demo`: five updates and a drain on a local cluster, with every claim measured."""
