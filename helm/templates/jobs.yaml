{{- $commands := dict "build" (list "build") "reconcile" (list "reconcile") "prune" (list "snapshots" "prune") }}
{{- if and .Values.reconcile.enabled (not (or .Values.settings.as_of_file .Values.settings.queries)) }}
{{- fail "reconcile needs settings.as_of_file, a file in which your exporter says when it began" }}
{{- end }}
{{- if and (or .Values.build.enabled .Values.reconcile.enabled) (not (or .Values.settings.listings .Values.settings.sources .Values.settings.queries)) }}
{{- fail "build and reconcile need their inputs in settings.listings, settings.sources or settings.queries" }}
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
      # A refused job would be refused again. Only a pod that the cluster evicted is replaced.
      backoffLimit: 0
      podFailurePolicy:
        rules:
          - action: Ignore
            onPodConditions: [{ type: DisruptionTarget, status: "True" }]
      activeDeadlineSeconds: {{ int $job.deadlineSeconds }}
      template:
        metadata:
          {{- include "coview.podMetadata" $self | nindent 10 }}
        spec:
          {{- include "coview.pod" $self | nindent 10 }}
          restartPolicy: Never
          containers:
            - {{ include "coview.container" $self | indent 14 | trim }}
                {{- $cpu := hasKey ($job.resources.limits | default dict) "cpu" | ternary "limits.cpu" "requests.cpu" }}
                {{- range list "COVIEW_THREADS" "OMP_NUM_THREADS" "NUMBA_NUM_THREADS" }}
                {{- if not (or (hasKey $.Values.env .) $.Values.settings.threads) }}
                - name: {{ . }}
                  valueFrom: { resourceFieldRef: { resource: {{ $cpu }} } }
                {{- end }}
                {{- end }}
              args: {{ toJson $arguments }}
{{- end }}
{{- end }}
