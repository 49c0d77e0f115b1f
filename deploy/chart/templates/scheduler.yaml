{{- $name := printf "%s-scheduler" (include "footprint.name" .) }}
{{- $own := .Values.scheduler }}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ $name }}
  labels: {{- include "footprint.labels" . | nindent 4 }}
spec:
  # It keeps its jobs in memory, so there is never more than one.
  replicas: 1
  strategy: {type: Recreate}
  selector:
    matchLabels:
      {{- include "footprint.labels" . | nindent 6 }}
      app.kubernetes.io/component: scheduler
  template:
    metadata:
      labels:
        {{- include "footprint.labels" . | nindent 8 }}
        app.kubernetes.io/component: scheduler
      annotations: {prometheus.io/scrape: "true", prometheus.io/port: "{{ add1 $own.port }}"}
    spec:
      {{- $command := list "footprint-scheduler" (print "--port=" $own.port) }}
      {{- include "footprint.pod" (dict "top" . "role" "scheduler" "own" $own "command" $command) | nindent 6 }}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ $name }}
  labels: {{- include "footprint.labels" . | nindent 4 }}
spec:
  selector:
    {{- include "footprint.labels" . | nindent 4 }}
    app.kubernetes.io/component: scheduler
  ports:
    - {name: work, port: {{ $own.port }}}
    - {name: metrics, port: {{ add1 $own.port }}}
