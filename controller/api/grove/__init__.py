"""Grove's kinds: PodCliqueSet and its children."""
