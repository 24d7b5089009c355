"""Typed resources, their defaults and validation, and the names and labels of their children."""
