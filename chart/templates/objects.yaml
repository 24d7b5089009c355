{{- /* files/ links to what kustomize installs, so the two can't drift apart. */}}
{{- $paths := list }}
{{- if .Values.crds.enabled }}
  {{- range $path, $_ := .Files.Glob "files/crds/*.*.yaml" }}{{ $paths = append $paths $path }}{{ end }}
{{- end }}
{{- $base := .Files.Get "files/base/kustomization.yaml" | fromYaml }}
{{- range without $base.resources "namespace.yaml" }}
  {{- if or $.Values.networkPolicies.enabled (ne . "network-policy.yaml") }}
    {{- $paths = append $paths (print "files/base/" .) }}
  {{- end }}
{{- end }}
{{- range $api, $enabled := .Values.apis }}
  {{- $folder := printf "files/%s/" (lower $api) }}
  {{- range ternary ($.Files.Get (print $folder "kustomization.yaml") | fromYaml).resources list $enabled }}
    {{- if or $.Values.crds.enabled (eq . "rbac.yaml") }}{{ $paths = append $paths (print $folder .) }}{{ end }}
  {{- end }}
{{- end }}
{{- if .Values.monitoring.podMonitor }}
  {{- $paths = append $paths "files/components/pod-monitor/pod-monitor.yaml" }}
{{- end }}
{{- if .Values.monitoring.alerts }}
  {{- $paths = append $paths "files/components/alerts/rules.yaml" }}
{{- end }}

{{- $namespace := include "tidegate.namespace" . }}
{{- range $path := $paths }}
  {{- $text := required (print "the chart lacks " $path) ($.Files.Get $path) }}
  {{- $image := printf "${1}%s${2}:%s" (include "tidegate.registry" $) ($.Values.image.tag | default $.Chart.AppVersion) }}
  {{- $text = regexReplaceAll `(image: "?)(tidegate[a-z-]*):[\w.-]+` $text $image }}
  {{- range splitList "\n---\n" $text }}
    {{- $object := fromYaml . }}
    {{- $labels := $object.metadata.labels | default dict }}
    {{- if hasPrefix "files/base/" $path }}
      {{- $_ := set $object.metadata "labels" (merge $labels (first $base.labels).pairs) }}
    {{- else if hasPrefix "files/components/" $path }}
      {{- $_ := set $object.metadata "labels" (mergeOverwrite $labels $.Values.monitoring.labels) }}
    {{- end }}
    {{- /* Helm puts its own name in managed-by, so another label says whose an optional CRD is. */}}
    {{- if and (eq $object.kind "CustomResourceDefinition") (hasKey $labels "app.kubernetes.io/managed-by") }}
      {{- $_ := set $object.metadata "labels" (dict "tidegate.io/served" "true") }}
    {{- end }}
    {{- range prepend ($object.subjects | default list) $object.metadata }}
      {{- if .namespace }}{{ $_ := set . "namespace" $namespace }}{{ end }}
    {{- end }}
    {{- if eq $object.kind "Deployment" }}
      {{- $values := get $.Values (trimPrefix "tidegate-" $object.metadata.name) }}
      {{- include "tidegate.configure" (list $object $values $.Values.image.pullSecrets) }}
    {{- end }}
---
{{ toYaml $object }}
  {{- end }}
{{- end }}
