"""The data path: a reverse proxy that splits, holds and counts requests."""
