"""Reads manifests as kubectl would, and checks them as the API server would."""
