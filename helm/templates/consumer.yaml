{{- $self := list $ "consumer" }}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "coview.metadata" $self | nindent 2 }}
spec:
  replicas: {{ .Values.consumer.replicas }}
  minReadySeconds: 15
  strategy:
    rollingUpdate: { maxUnavailable: 0, maxSurge: 1 }
  selector:
    matchLabels:
      {{- include "coview.selector" $self | nindent 6 }}
  template:
    metadata:
      {{- include "coview.podMetadata" $self | nindent 6 }}
    spec:
      {{- include "coview.pod" $self | nindent 6 }}
      containers:
        - {{ include "coview.container" $self | indent 10 | trim }}
          args:
            - consume
            - {{ printf "--metrics-host=%s" .Values.listenAddress | quote }}
            - --metrics-port={{ .Values.consumer.ports.metrics }}
          # Ready only while it reads every topic, so a bad upgrade leaves the old pods running.
          readinessProbe:
            httpGet: { path: /ready, port: metrics }
            timeoutSeconds: 5
          livenessProbe:
            httpGet: { path: /metrics, port: metrics }
            timeoutSeconds: 5
            failureThreshold: 6
