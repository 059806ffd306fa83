{{- $commands := dict "build" (list "build") "reconcile" (list "reconcile") "prune" (list "snapshots" "prune") }}
{{- if and .Values.reconcile.enabled (not .Values.settings.as_of_file) }}
{{- fail "reconcile needs settings.as_of_file, a file in which your exporter says when it began" }}
{{- end }}
{{- if and (or .Values.build.enabled .Values.reconcile.enabled) (not (or .Values.settings.listings .Values.settings.sources)) }}
{{- fail "build and reconcile need their inputs in settings.listings or settings.sources" }}
{{- end }}
{{- range $name, $arguments := $commands }}
{{- $job := get $.Values $name }}
{{- $self := list $ $name }}
{{- if $job.enabled }}
---
apiVersion: batch/v1
kind: CronJob
metadata:
  {{- include "coview.metadata" $self | nindent 2 }}
spec:
  schedule: {{ quote $job.schedule }}
  timeZone: Etc/UTC
  concurrencyPolicy: Forbid
  jobTemplate:
    spec:
      backoffLimit: 1
      activeDeadlineSeconds: {{ int $job.deadlineSeconds }}
      template:
        metadata:
          {{- include "coview.podMetadata" $self | nindent 10 }}
        spec:
          {{- include "coview.pod" $self | nindent 10 }}
          restartPolicy: Never
          containers:
            - {{ include "coview.container" $self | indent 14 | trim }}
              args: {{ toJson $arguments }}
{{- end }}
{{- end }}
