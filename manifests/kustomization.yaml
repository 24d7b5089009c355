# kubectl apply --server-side -k manifests/
#
# To uninstall and leave workloads running, delete manifests/base and keep the CRDs.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - crds
  - base
