"""The built-in Kubernetes kinds, cut down to the fields that Tidegate reads."""
