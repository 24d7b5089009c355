"""The stage before the pass over a set whose pods another operator made."""
