"""One pass over a PodCliqueSet, from what is observed to what is written."""
