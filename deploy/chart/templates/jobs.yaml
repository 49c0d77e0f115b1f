{{- $name := printf "%s-job" (include "footprint.name" .) }}
{{- if or .Values.job.enabled .Values.cronJob.enabled }}
{{- if not (or .Values.job.sql .Values.job.args) }}
{{- fail "a job needs job.sql or job.args" }}
{{- end }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ $name }}
  labels: {{- include "footprint.labels" . | nindent 4 }}
data:
  job.sql: {{ toJson .Values.job.sql }}
{{- end }}
{{- if .Values.job.enabled }}
---
apiVersion: batch/v1
kind: Job
metadata:
  # A Job cannot be changed, so each revision has its own.
  name: {{ $name }}-{{ .Release.Revision }}
  labels: {{- include "footprint.labels" . | nindent 4 }}
spec:
  {{- include "footprint.jobSpec" . | nindent 2 }}
{{- end }}
{{- if .Values.cronJob.enabled }}
---
apiVersion: batch/v1
kind: CronJob
metadata:
  name: {{ $name }}
  labels: {{- include "footprint.labels" . | nindent 4 }}
spec:
  schedule: {{ quote .Values.cronJob.schedule }}
  concurrencyPolicy: Forbid
  jobTemplate:
    spec:
      {{- include "footprint.jobSpec" . | nindent 6 }}
{{- end }}
