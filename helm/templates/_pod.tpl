{{/* What every pod has in common. Each of these takes (list $ component). */}}

{{- define "coview.podMetadata" -}}
{{- $root := first . -}}
labels:
  {{- include "coview.selector" . | nindent 2 }}
annotations:
  checksum/settings: {{ include "coview.settings" $root | sha256sum | quote }}
  {{- with $root.Values.podAnnotations }}
  {{- toYaml . | nindent 2 }}
  {{- end }}
{{- end }}

{{- define "coview.pod" -}}
{{- $root := first . }}{{ $values := $root.Values }}{{ $own := get $values (last .) -}}
serviceAccountName: {{ include "coview.name" $root }}-account
automountServiceAccountToken: false
# A Service named coview would otherwise set COVIEW_PORT.
enableServiceLinks: false
securityContext:
  runAsNonRoot: true
  runAsUser: 10001
  runAsGroup: 10001
  fsGroup: 10001
  seccompProfile:
    type: RuntimeDefault
imagePullSecrets: {{ toJson $values.image.pullSecrets }}
nodeSelector: {{ toJson $values.nodeSelector }}
tolerations: {{ toJson $values.tolerations }}
topologySpreadConstraints:
  {{- $selector := include "coview.selector" . }}
  {{- range list "topology.kubernetes.io/zone" "kubernetes.io/hostname" }}
  - topologyKey: {{ . }}
    maxSkew: 1
    # Losing a zone must not leave its pods unscheduled.
    whenUnsatisfiable: ScheduleAnyway
    labelSelector:
      matchLabels:
        {{- $selector | nindent 8 }}
  {{- end }}
volumes:
  - name: settings
    configMap:
      name: {{ include "coview.name" $root }}-settings
  - name: scratch
    {{- $own.scratch | default (dict "emptyDir" dict) | toYaml | nindent 4 }}
  {{- with concat $values.volumes ($own.volumes | default list) }}
  {{- toYaml . | nindent 2 }}
  {{- end }}
  {{- with $values.secrets.files }}
  - name: files
    secret:
      secretName: {{ quote . }}
  {{- end }}
  {{- if and (eq (last .) "server") $values.secrets.tls }}
  - name: tls
    secret:
      secretName: {{ quote $values.secrets.tls }}
  {{- end }}
{{- end }}

{{/* It ends with `env`, so that a component can add to that. */}}
{{- define "coview.container" -}}
{{- $root := first . }}{{ $values := $root.Values }}{{ $own := get $values (last .) -}}
name: {{ last . }}
image: "{{ $values.image.repository }}:{{ $values.image.tag | default $root.Chart.AppVersion }}"
imagePullPolicy: {{ $values.image.pullPolicy }}
command: [coview]
resources: {{ toJson $own.resources }}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities:
    drop: [ALL]
{{- with $own.ports }}
ports:
  {{- range $name, $port := . }}
  - { name: {{ $name }}, containerPort: {{ $port }} }
  {{- end }}
{{- end }}
volumeMounts:
  - { name: settings, mountPath: /etc/coview-settings, readOnly: true }
  - { name: scratch, mountPath: /scratch }
  {{- with concat $values.volumeMounts ($own.volumeMounts | default list) }}
  {{- toYaml . | nindent 2 }}
  {{- end }}
  {{- if $values.secrets.files }}
  - { name: files, mountPath: /etc/coview-files, readOnly: true }
  {{- end }}
  {{- if and (eq (last .) "server") $values.secrets.tls }}
  - { name: tls, mountPath: /etc/coview-tls, readOnly: true }
  {{- end }}
{{- with $values.secrets.services }}
envFrom:
  - secretRef:
      name: {{ quote . }}
{{- end }}
env:
  {{- $env := dict "COVIEW_CONFIG" "/etc/coview-settings/coview.toml" "TMPDIR" "/scratch" }}
  {{- $env = merge $env (dict "HOME" "/scratch" "XDG_CACHE_HOME" "/scratch/cache" "NUMBA_CACHE_DIR" "/scratch/numba") }}
  {{- range $name, $value := mergeOverwrite $env $values.env }}
  - { name: {{ quote $name }}, value: {{ quote $value }} }
  {{- end }}
{{- end }}
