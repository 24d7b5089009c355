"""KServe's kinds: InferenceService, and the runtimes that it chooses among."""
