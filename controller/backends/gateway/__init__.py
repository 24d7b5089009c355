"""Gateway API: every read and write for the routes that `planning.serving.gateway` decides."""
