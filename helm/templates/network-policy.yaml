{{- with .Values.networkPolicy }}
{{- if .enabled }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "coview.metadata" (list $ "network") | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      {{- include "coview.release" $ | nindent 6 }}
  policyTypes: [Ingress{{ if .egress }}, Egress{{ end }}]
  # A rule with no peers would admit everyone, so an empty list gives no rule.
  ingress:
    {{- with .callers }}
    - from: {{ toJson . }}
      ports: [{ port: grpc }, { port: http }]
    {{- end }}
    {{- with .scrapers }}
    - from: {{ toJson . }}
      ports: [{ port: metrics }]
    {{- end }}
  {{- with .egress }}
  egress:
    - ports: [{ port: 53, protocol: UDP }, { port: 53, protocol: TCP }]
    {{- toYaml . | nindent 4 }}
  {{- end }}
{{- end }}
{{- end }}
