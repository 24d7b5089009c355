"""Tidegate: a Kubernetes operator that updates model servers without dropping a request."""
