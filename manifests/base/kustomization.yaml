# Everything but the CRDs. Nothing here owns a workload, so deleting it stops no pod of a user.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - namespace.yaml
  - controller-rbac.yaml
  - controller.yaml
  - router-rbac.yaml
  - router.yaml
  - view-role.yaml
  - network-policy.yaml
  - runtimes.yaml
labels:
  - pairs:
      app.kubernetes.io/part-of: tidegate
