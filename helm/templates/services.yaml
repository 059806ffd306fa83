{{- /* gRPC keeps its connection, so callers in the cluster spread their calls by `replicas`. */}}
{{- range list "server" "replicas" }}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "coview.metadata" (list $ .) | nindent 2 }}
  {{- if eq . "server" }}
  annotations: {{ toJson $.Values.server.service.annotations }}
spec:
  type: {{ $.Values.server.service.type }}
  {{- else }}
spec:
  clusterIP: None
  {{- end }}
  selector:
    {{- include "coview.selector" (list $ "server") | nindent 4 }}
  ports:
    - { name: grpc, port: {{ $.Values.server.ports.grpc }}, targetPort: grpc }
    - { name: http, port: {{ $.Values.server.ports.http }}, targetPort: http }
{{- end }}
