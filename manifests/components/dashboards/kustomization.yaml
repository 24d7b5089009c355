# ConfigMaps that Grafana's dashboard sidecar picks up.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
  - ../../../dashboards
