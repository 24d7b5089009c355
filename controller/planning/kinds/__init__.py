"""One adapter for each kind that users write: its spec in, and its status fields out."""
