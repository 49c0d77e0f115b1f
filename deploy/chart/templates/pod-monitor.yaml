{{- if .Values.podMonitor.enabled }}
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: {{ include "footprint.name" . }}
  labels: {{- merge (include "footprint.labels" . | fromYaml) (.Values.podMonitor.labels | default dict) | toYaml | nindent 4 }}
spec:
  selector:
    matchLabels: {{- include "footprint.selector" . | nindent 6 }}
  podTargetLabels: [app.kubernetes.io/component]
  podMetricsEndpoints:
    - {port: metrics, interval: {{ quote .Values.podMonitor.interval }}}
{{- end }}
