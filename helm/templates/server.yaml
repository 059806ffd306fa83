{{- $self := list $ "server" }}
{{- $ports := .Values.server.ports }}
{{- if not (or .Values.secrets.access .Values.mutualTls .Values.allowAnonymous) }}
{{- fail "name a Secret in secrets.access, or set allowAnonymous" }}
{{- end }}
{{- if and .Values.mutualTls (not .Values.secrets.tls) }}
{{- fail "mutualTls needs secrets.tls" }}
{{- end }}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "coview.metadata" $self | nindent 2 }}
spec:
  {{- if not .Values.server.autoscaling.enabled }}
  replicas: {{ .Values.server.replicas }}
  {{- end }}
  strategy:
    rollingUpdate: { maxUnavailable: 0, maxSurge: 25% }
  selector:
    matchLabels:
      {{- include "coview.selector" $self | nindent 6 }}
  template:
    metadata:
      {{- include "coview.podMetadata" $self | nindent 6 }}
    spec:
      {{- include "coview.pod" $self | nindent 6 }}
      terminationGracePeriodSeconds: 45
      containers:
        - {{ include "coview.container" $self | indent 10 | trim }}
            {{- with .Values.secrets.access }}
            - name: COVIEW_READ_TOKEN
              valueFrom:
                secretKeyRef: { name: {{ quote . }}, key: read-token, optional: true }
            - name: COVIEW_WRITE_TOKEN
              valueFrom:
                secretKeyRef: { name: {{ quote . }}, key: write-token }
            {{- end }}
          args:
            - serve
            - {{ printf "--host=%s" .Values.listenAddress | quote }}
            - {{ printf "--metrics-host=%s" .Values.listenAddress | quote }}
            - --port={{ $ports.grpc }}
            - --http-port={{ $ports.http }}
            - --health-port={{ $ports.health }}
            - --metrics-port={{ $ports.metrics }}
            - --workers={{ .Values.server.workers }}
            {{- if not (hasKey .Values.settings "connection_seconds") }}
            - --connection-seconds=60
            {{- end }}
            {{- if .Values.secrets.tls }}
            - --tls-certificate=/etc/coview-tls/tls.crt
            - --tls-key=/etc/coview-tls/tls.key
            {{- end }}
            {{- if .Values.mutualTls }}
            - --tls-client-ca=/etc/coview-tls/ca.crt
            {{- end }}
            {{- if .Values.allowAnonymous }}
            - --allow-anonymous
            {{- end }}
          # The port opens once the kernels are compiled and the releases loaded.
          startupProbe:
            grpc: { port: {{ $ports.health }}, service: liveness }
            periodSeconds: 2
            failureThreshold: 300
          # A replica that cannot reach its ledger is taken out, but a restart would not help it.
          readinessProbe:
            grpc: { port: {{ $ports.health }} }
            periodSeconds: 2
            timeoutSeconds: 2
          livenessProbe:
            grpc: { port: {{ $ports.health }}, service: liveness }
            timeoutSeconds: 5
            failureThreshold: 6
          lifecycle:
            # Calls still arrive until every node has heard that the pod is going.
            preStop:
              exec: { command: [sleep, "5"] }
