"""Takes over the running pods of another operator, with no restart."""
