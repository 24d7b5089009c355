apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: tidegate
  namespace: tidegate-system
  labels:
    app.kubernetes.io/part-of: tidegate
spec:
  # The alerts and dashboards expect the jobs tidegate-controller and tidegate-router.
  jobLabel: app.kubernetes.io/name
  selector:
    matchExpressions:
      - key: app.kubernetes.io/name
        operator: In
        values: [tidegate-controller, tidegate-router]
  podMetricsEndpoints:
    - port: admin
      interval: 30s
      # Keeps each workload's `namespace`, which would otherwise become tidegate-system.
      honorLabels: true
