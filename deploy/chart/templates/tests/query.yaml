{{- $own := pick .Values.job "nodeSelector" "tolerations" "affinity" "podLabels" "podAnnotations" }}
{{- $_ := set $own "resources" (dict "requests" (dict "cpu" "100m" "memory" "128Mi") "limits" (dict "memory" "512Mi")) }}
{{- /* Its rows cross between the executors, and every job checks that none was lost or doubled. */}}
{{- $command := list "footprint" "sql" "-c" "SELECT value % 4 AS remainder, count(*) AS numbers FROM generate_series(1, 100000) GROUP BY 1 ORDER BY 1" }}
{{- $pod := dict "top" . "role" "test" "own" $own "command" $command "env" (include "footprint.submitterEnv" . | fromYaml) }}
apiVersion: v1
kind: Pod
metadata:
  name: {{ include "footprint.name" . }}-test
  labels: {{- include "footprint.podLabels" $pod | nindent 4 }}
  annotations: {{ merge (dict "helm.sh/hook" "test") ($own.podAnnotations | default dict) | toJson }}
spec: {{- include "footprint.podSpec" $pod | nindent 2 }}
