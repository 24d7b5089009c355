"""Whole-gang placement under the default scheduler: what fits, and who goes first."""
