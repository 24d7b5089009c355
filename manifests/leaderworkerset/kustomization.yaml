# After the base install, and with any other LeaderWorkerSet operator stopped:
#
#   kubectl apply --server-side --force-conflicts -k manifests/leaderworkerset
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - leaderworkersets.leaderworkerset.x-k8s.io.yaml
  - rbac.yaml
