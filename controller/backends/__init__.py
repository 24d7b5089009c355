"""Gang schedulers and Gateway API, each behind a small interface."""
