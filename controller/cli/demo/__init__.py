"""`tidegate demo`: four updates on a local cluster, with every claim measured."""
