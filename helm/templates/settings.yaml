apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "coview.metadata" (list $ "settings") | nindent 2 }}
data:
  coview.toml: |
    {{- include "coview.settings" . | nindent 4 }}
