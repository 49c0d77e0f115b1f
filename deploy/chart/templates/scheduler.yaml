{{- $name := printf "%s-scheduler" (include "footprint.name" .) }}
{{- $own := .Values.scheduler }}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ $name }}
  labels: {{- include "footprint.labels" . | nindent 4 }}
spec:
  # It keeps its jobs in memory, so there is only one, and the old one stops as the new one starts.
  replicas: 1
  strategy: {type: RollingUpdate, rollingUpdate: {maxSurge: 0, maxUnavailable: 1}}
  selector:
    matchLabels:
      {{- include "footprint.selector" . | nindent 6 }}
      app.kubernetes.io/component: scheduler
  template:
    {{- $command := list "footprint-scheduler" (print "--port=" $own.port) }}
    {{- include "footprint.pod" (dict "top" . "role" "scheduler" "own" $own "command" $command) | nindent 4 }}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ $name }}
  labels: {{- include "footprint.labels" . | nindent 4 }}
spec:
  selector:
    {{- include "footprint.selector" . | nindent 4 }}
    app.kubernetes.io/component: scheduler
  ports:
    - {name: work, port: {{ $own.port }}}
    - {name: metrics, port: {{ add1 $own.port }}}
