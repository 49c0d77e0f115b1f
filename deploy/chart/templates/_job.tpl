{{- define "footprint.jobSpec" -}}
{{- $job := .Values.job }}
{{- if not (or $job.sql $job.args) }}
{{- fail "a job needs job.sql or job.args" }}
{{- end }}
{{- $files := deepCopy ($job.files | default dict) }}
{{- with $job.sql }}{{ $_ := set $files "job.sql" . }}{{ end }}
{{- $command := prepend ($job.args | default (list "run" "/job/job.sql")) "footprint" }}
{{- range $name, $value := $job.set }}
{{- $command = append $command (printf "--set=%s=%s" $name (include "footprint.text" $value)) }}
{{- end }}
{{- $env := set (include "footprint.submitterEnv" . | fromYaml) "FD_DATE" "yesterday" -}}
backoffLimit: {{ $job.backoffLimit }}
{{- with $job.activeDeadlineSeconds }}
activeDeadlineSeconds: {{ toJson . }}
{{- end }}
podFailurePolicy:
  rules:
    # The program exits with 2 when it is called wrongly, and would do so again.
    - {action: FailJob, onExitCodes: {containerName: job, operator: In, values: [2]}}
template: {{- include "footprint.pod" (dict "top" . "role" "job" "own" $job "command" $command "env" $env "files" $files) | nindent 2 }}
{{- end }}

{{/* Another number of executors makes no other job. */}}
{{- define "footprint.jobChecksum" -}}
{{ regexReplaceAll ".*FD_WAIT_FOR_EXECUTORS.*" (include "footprint.jobSpec" .) "" | sha256sum }}
{{- end }}

{{/* The Jobs of earlier revisions that have not ended, as JSON: {"items": […]}. */}}
{{- define "footprint.runningJobs" -}}
{{- $running := list }}
{{- range (lookup "batch/v1" "Job" .Release.Namespace "").items }}
{{- $isOurs := eq (dig "annotations" "meta.helm.sh/release-name" "" .metadata) $.Release.Name }}
{{- $hasEnded := false }}
{{- range dig "status" "conditions" list . }}
{{- $hasEnded = or $hasEnded (and (has .type (list "Complete" "Failed")) (eq .status "True")) }}
{{- end }}
{{- if and $isOurs (dig "annotations" "footprint/checksum" "" .metadata) (not $hasEnded) }}
{{- $running = append $running . }}
{{- end }}
{{- end }}
{{- toJson (dict "items" $running) }}
{{- end }}

{{/* The name of the Job that runs today's values: one that already does, or else this revision's. */}}
{{- define "footprint.jobName" -}}
{{- $name := printf "%s-job-%d" (include "footprint.name" .) .Release.Revision }}
{{- range (include "footprint.runningJobs" . | fromJson).items }}
{{- if eq (dig "annotations" "footprint/checksum" "" .metadata) (include "footprint.jobChecksum" $) }}
{{- $name = .metadata.name }}
{{- end }}
{{- end }}
{{- $name }}
{{- end }}
