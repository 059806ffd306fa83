{{- range list "server" "consumer" }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "coview.metadata" (list $ .) | nindent 2 }}
spec:
  maxUnavailable: {{ (get $.Values .).maxUnavailable }}
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "coview.selector" (list $ .) | nindent 6 }}
{{- end }}
