{{- define "footprint.name" -}}
{{ printf "%s-footprint" .Release.Name | replace "footprint-footprint" "footprint" | trunc 45 | trimSuffix "-" }}
{{- end }}

{{/* A selector cannot be changed, so it has none of the user's labels. */}}
{{- define "footprint.selector" -}}
app.kubernetes.io/name: footprint
app.kubernetes.io/instance: {{ quote .Release.Name }}
{{- end }}

{{- define "footprint.labels" -}}
{{ merge (include "footprint.selector" . | fromYaml) (.Values.commonLabels | default dict) | toYaml }}
{{- end }}

{{- define "footprint.serviceAccount" -}}
{{- $account := .Values.serviceAccount -}}
{{ $account.name | default ($account.create | ternary (include "footprint.name" .) "") }}
{{- end }}

{{/* Helm reads numbers as floats, and would print a Unix time as 1.7e+09. */}}
{{- define "footprint.text" -}}
{{ kindIs "string" . | ternary . (toJson .) }}
{{- end }}

{{/* Kubernetes expands $(NAME) in arguments and variables, and reads $$ as $. */}}
{{- define "footprint.literal" -}}
{{ include "footprint.text" . | replace "$" "$$" | quote }}
{{- end }}

{{/* A quantity, such as 1.5Gi, as a number. */}}
{{- define "footprint.bytes" -}}
{{- $text := include "footprint.text" . }}
{{- $unit := regexFind "[a-zA-Z]*$" $text }}
{{- $units := dict "k" 1e3 "M" 1e6 "G" 1e9 "T" 1e12 "Ki" 1024 "Mi" 1048576 "Gi" 1073741824 "Ti" 1099511627776 }}
{{- mulf (trimSuffix $unit $text) (get $units $unit | default 1) }}
{{- end }}

{{/*
How many executors there are to be, or nothing if an autoscaler decides. Helm refuses to undo a
`kubectl scale`, so that number stands until executors.replicas is changed.
*/}}
{{- define "footprint.replicas" -}}
{{- $asked := .Values.executors.replicas }}
{{- $live := lookup "apps/v1" "Deployment" .Release.Namespace (print (include "footprint.name" .) "-executor") }}
{{- if not (kindIs "invalid" $asked) }}
{{- $askedBefore := dig "metadata" "annotations" "footprint/replicas" "" $live }}
{{- eq (toJson $asked) $askedBefore | ternary (dig "spec" "replicas" 0 $live) $asked | toJson }}
{{- end }}
{{- end }}

{{/* The variables of a pod that submits jobs. */}}
{{- define "footprint.submitterEnv" -}}
{{- $job := .Values.job -}}
FD_CLUSTER_WAIT: {{ toJson $job.clusterWait }}
FD_WAIT_FOR_EXECUTORS: {{ $job.waitForExecutors | default (include "footprint.replicas" .) | max 1 }}
{{- end }}
