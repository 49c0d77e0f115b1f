{{- $name := printf "%s-executor" (include "footprint.name" .) }}
{{- $own := .Values.executors }}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ $name }}
  labels: {{- include "footprint.labels" . | nindent 4 }}
  annotations: {footprint/replicas: {{ toJson $own.replicas | quote }}}
spec:
  {{- with include "footprint.replicas" . }}
  replicas: {{ . }}
  {{- end }}
  # All are replaced at once, so a running task is lost once, and not on each old executor in turn.
  # Recreate would do that too, but it waits for ever for a pod that was evicted.
  strategy: {type: RollingUpdate, rollingUpdate: {maxSurge: 0, maxUnavailable: 100%}}
  selector:
    matchLabels:
      {{- include "footprint.selector" . | nindent 6 }}
      app.kubernetes.io/component: executor
  template:
    {{- $command := list "footprint-executor" (print "--port=" $own.port) }}
    {{- with $own.slots }}{{ $command = append $command (print "--slots=" .) }}{{ end }}
    {{- include "footprint.pod" (dict "top" . "role" "executor" "own" $own "command" $command) | nindent 4 }}
{{- if $own.podDisruptionBudget.enabled }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ $name }}
  labels: {{- include "footprint.labels" . | nindent 4 }}
spec:
  maxUnavailable: {{ $own.podDisruptionBudget.maxUnavailable }}
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "footprint.selector" . | nindent 6 }}
      app.kubernetes.io/component: executor
{{- end }}
