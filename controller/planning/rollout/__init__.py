"""The lifecycle and the arithmetic of a rollout, the same for every kind."""
