"""The PodCliqueSet reconciler: the one writer of a set's pods and of its children's specs."""
