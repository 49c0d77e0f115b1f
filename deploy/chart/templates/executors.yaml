{{- $own := .Values.executors }}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ include "footprint.name" . }}-executor
  labels: {{- include "footprint.labels" . | nindent 4 }}
spec:
  replicas: {{ $own.replicas }}
  # A scheduler refuses executors of another version, so old and new cannot overlap.
  strategy: {type: Recreate}
  selector:
    matchLabels:
      {{- include "footprint.labels" . | nindent 6 }}
      app.kubernetes.io/component: executor
  template:
    metadata:
      labels:
        {{- include "footprint.labels" . | nindent 8 }}
        app.kubernetes.io/component: executor
      annotations: {prometheus.io/scrape: "true", prometheus.io/port: "{{ add1 $own.port }}"}
    spec:
      {{- $command := list "footprint-executor" (print "--port=" $own.port) (print "--slots=" $own.slots) }}
      {{- include "footprint.pod" (dict "top" . "role" "executor" "own" $own "command" $command) | nindent 6 }}
