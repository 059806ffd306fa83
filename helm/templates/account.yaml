apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "coview.metadata" (list $ "account") | nindent 2 }}
  annotations: {{ toJson .Values.serviceAccountAnnotations }}
automountServiceAccountToken: false
