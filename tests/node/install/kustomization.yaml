# The shipped manifests, on a node with one CPU.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../../../manifests
  - node-port.yaml
replicas:
  - {name: tidegate-controller, count: 1}
  - {name: tidegate-router, count: 1}
