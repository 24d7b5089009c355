"""Keeps an InferenceService's KFServices and its Service, and reports on them."""
