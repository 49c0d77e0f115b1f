{{- $name := printf "%s-job" (include "footprint.name" .) }}
{{- /* Helm deletes what a revision leaves out, so a Job that still runs is put in as it is. */}}
{{- $kept := list }}
{{- range (include "footprint.runningJobs" . | fromJson).items }}
{{- $kept = append $kept .metadata.name }}
{{- /* The server made the selector and these labels, and would refuse them in a rollback. */}}
{{- $template := .spec.template.metadata }}
{{- $_ := set $template "labels" (omit $template.labels "controller-uid" "job-name" "batch.kubernetes.io/controller-uid" "batch.kubernetes.io/job-name") }}
---
apiVersion: batch/v1
kind: Job
metadata: {{ pick .metadata "name" "labels" "annotations" | toJson }}
spec: {{ omit .spec "selector" | toJson }}
{{- end }}

{{- if and .Values.job.enabled (not (has (include "footprint.jobName" .) $kept)) }}
---
apiVersion: batch/v1
kind: Job
metadata:
  # A Job cannot be changed, so each revision has its own.
  name: {{ include "footprint.jobName" . }}
  labels: {{- include "footprint.labels" . | nindent 4 }}
  annotations: {footprint/checksum: {{ include "footprint.jobChecksum" . | quote }}}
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
  {{- omit .Values.cronJob "enabled" | toYaml | nindent 2 }}
  # A night starts from the caches of the one before.
  concurrencyPolicy: Forbid
  jobTemplate:
    metadata:
      labels: {{- include "footprint.labels" . | nindent 8 }}
    spec:
      {{- include "footprint.jobSpec" . | nindent 6 }}
{{- end }}
