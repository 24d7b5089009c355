# The admin ports name every service and its load. They are open to namespaces labelled
# `metrics: enabled`, and the router's also to the controller. A node's probes are always let in.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: tidegate-controller
  namespace: tidegate-system
spec:
  podSelector:
    matchLabels:
      app.kubernetes.io/name: tidegate-controller
  policyTypes: [Ingress]
  ingress:
    - ports:
        - port: 8081
      from:
        - namespaceSelector:
            matchLabels:
              metrics: enabled
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: tidegate-router
  namespace: tidegate-system
spec:
  podSelector:
    matchLabels:
      app.kubernetes.io/name: tidegate-router
  policyTypes: [Ingress]
  ingress:
    - ports:
        - port: 8080
        - port: 9000
    - ports:
        - port: 8082
      from:
        - podSelector:
            matchLabels:
              app.kubernetes.io/name: tidegate-controller
        - namespaceSelector:
            matchLabels:
              metrics: enabled
