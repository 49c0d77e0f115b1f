{{- if .Values.networkPolicy.enabled }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ include "footprint.name" . }}
  labels: {{- include "footprint.labels" . | nindent 4 }}
spec:
  podSelector:
    matchLabels: {{- include "footprint.selector" . | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
    - ports: [{port: work}]
      from:
        - podSelector:
            matchLabels: {{- include "footprint.selector" . | nindent 14 }}
        {{- range .Values.networkPolicy.submitters }}
        - {{ toJson . }}
        {{- end }}
    - ports: [{port: metrics}]
      from: {{ toJson .Values.networkPolicy.monitors }}
{{- end }}
