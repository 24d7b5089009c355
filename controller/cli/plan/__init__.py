"""What `tidegate plan` says of a manifest."""
