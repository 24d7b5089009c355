"""From an InferenceService to its KFServices, and from their status back to KServe's."""
