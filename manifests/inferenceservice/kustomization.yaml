# After the base install, and with KServe's controller and webhooks removed:
#
#   kubectl apply --server-side --force-conflicts -k manifests/inferenceservice
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - clusterservingruntimes.serving.kserve.io.yaml
  - inferenceservices.serving.kserve.io.yaml
  - servingruntimes.serving.kserve.io.yaml
  - rbac.yaml
