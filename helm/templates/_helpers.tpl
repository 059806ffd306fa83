{{/* Short enough for a CronJob's name, whose limit is 52. */}}
{{- define "coview.name" -}}
{{- $name := contains "coview" .Release.Name | ternary .Release.Name (printf "%s-coview" .Release.Name) -}}
{{- $name | trunc 42 | trimSuffix "-" -}}
{{- end }}

{{- define "coview.release" -}}
app.kubernetes.io/name: coview
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{/* This and the next take (list $ component). */}}
{{- define "coview.selector" -}}
{{ include "coview.release" (first .) }}
app.kubernetes.io/component: {{ last . }}
{{- end }}

{{- define "coview.metadata" -}}
{{- $root := first . -}}
name: {{ include "coview.name" $root }}-{{ last . }}
namespace: {{ $root.Release.Namespace | quote }}
labels:
  {{- include "coview.selector" . | nindent 2 }}
  app.kubernetes.io/version: {{ $root.Chart.AppVersion | quote }}
  app.kubernetes.io/managed-by: {{ $root.Release.Service }}
{{- end }}

{{- define "coview.settings" -}}
{{- $own := pick .Values "region" "store" "kafka" "redis" -}}
{{- merge $own .Values.settings | toToml -}}
{{- end }}
