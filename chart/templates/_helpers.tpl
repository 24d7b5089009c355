{{- define "tidegate.namespace" -}}
{{ .Values.namespace | default .Release.Namespace }}
{{- end }}

{{- define "tidegate.registry" -}}
{{ with .Values.image.registry }}{{ trimSuffix "/" . }}/{{ end }}
{{- end }}

{{- /* Changes a Deployment in place. It takes that, its values, and the names of pull secrets. */}}
{{- define "tidegate.configure" }}
  {{- $deployment := index . 0 }}
  {{- $values := index . 1 }}
  {{- $pod := $deployment.spec.template.spec }}
  {{- $container := first $pod.containers }}
  {{- $_ := set $deployment.spec "replicas" $values.replicas }}
  {{- $_ := set $container "args" (concat $container.args $values.flags) }}
  {{- with $values.resources }}{{ $_ := set $container "resources" . }}{{ end }}
  {{- range $field := list "nodeSelector" "tolerations" "affinity" "priorityClassName" }}
    {{- with get $values $field }}{{ $_ := set $pod $field . }}{{ end }}
  {{- end }}
  {{- range index . 2 }}
    {{- $_ := set $pod "imagePullSecrets" (append ($pod.imagePullSecrets | default list) (dict "name" .)) }}
  {{- end }}
{{- end }}
