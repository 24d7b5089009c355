{{- if .Values.monitoring.dashboards }}
{{- range $path, $_ := .Files.Glob "files/dashboards/*.json" }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ base $path | trimSuffix ".json" | replace "tidegate-" "tidegate-dashboard-" }}
  namespace: {{ include "tidegate.namespace" $ | quote }}
  labels:
    app.kubernetes.io/part-of: tidegate
    grafana_dashboard: "1"
data:
  {{ base $path }}: {{ $.Files.Get $path | toJson }}
{{- end }}
{{- end }}
