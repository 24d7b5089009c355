# Used by manifests/components/dashboards: kustomize reads files only below a kustomization.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: tidegate-system
generatorOptions:
  disableNameSuffixHash: true
  labels:
    app.kubernetes.io/part-of: tidegate
    grafana_dashboard: "1"
configMapGenerator:
  - name: tidegate-dashboard-rollouts
    files: [tidegate-rollouts.json]
  - name: tidegate-dashboard-traffic
    files: [tidegate-traffic.json]
  - name: tidegate-dashboard-operator
    files: [tidegate-operator.json]
