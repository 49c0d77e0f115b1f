{{/*
A container's variables. It takes what "footprint.pod" does, and `readsData`. A name may stand only
once, so they are gathered by name, and the role's own come last.
*/}}
{{- define "footprint.env" -}}
{{- $values := .top.Values }}
{{- $texts := merge (dict "FD_LOG" $values.logLevel "FD_LOG_FORMAT" "json" "TMPDIR" "/scratch") .env }}
{{- $references := dict }}
{{- if $values.tls.secret }}
{{- $_ := merge $texts (dict "FD_TLS_CA" "/secrets/tls/ca.crt" "FD_TLS_CERT" "/secrets/tls/tls.crt" "FD_TLS_KEY" "/secrets/tls/tls.key" "FD_TLS_SERVER_NAME" $values.tls.serverName) }}
{{- else }}
{{- $_ := set $texts "FD_INSECURE" "true" }}
{{- end }}

{{- if ne .role "scheduler" }}
{{- $_ := set $texts "FD_SCHEDULER" (printf "%s-scheduler:%d" (include "footprint.name" .top) (int $values.scheduler.port)) }}
{{- $_ := set $references "FD_CONTAINER_MEMORY" (dict "resourceFieldRef" (dict "resource" "limits.memory")) }}
{{- $_ := set $references "RAYON_NUM_THREADS" (dict "resourceFieldRef" (dict "resource" "requests.cpu")) }}
{{- end }}

{{- if .readsData }}
{{- $s3 := $values.s3 }}
{{- if and (or $values.azure.credentialsSecret $values.azure.useRole) (not $values.azure.account) }}
{{- fail "set azure.account" }}
{{- end }}
{{- $_ := merge $texts (dict "S3_ENDPOINT" $s3.endpoint "AWS_REGION" $s3.region "S3_BUCKET" $s3.bucket "GCS_ENDPOINT" $values.gcs.endpoint) }}
{{- $_ := merge $texts (dict "AZURE_STORAGE_ACCOUNT" $values.azure.account "AZURE_STORAGE_SERVICE_ENDPOINT" $values.azure.endpoint) }}
{{- if or $s3.useRole $values.gcs.useRole $values.azure.useRole }}{{ $_ := set $texts "FD_INSTANCE_CREDENTIALS" "true" }}{{ end }}
{{- if $s3.keysSecret }}{{ $_ := set $texts "ENCRYPTION_KEYS_FILE" "/secrets/keys/encryption_keys.json" }}{{ end }}
{{- if $s3.caSecret }}{{ $_ := set $texts "AWS_CA_BUNDLE" "/secrets/s3-ca/ca.crt" }}{{ end }}
{{- if $values.gcs.credentialsSecret }}{{ $_ := set $texts "GOOGLE_APPLICATION_CREDENTIALS" "/secrets/gcs/key.json" }}{{ end }}
{{- $keys := dict }}
{{- with $s3.credentialsSecret }}
{{- $_ := set $keys (empty $s3.endpoint | ternary "AWS_ACCESS_KEY_ID" "S3_ACCESS_KEY") (dict "name" . "key" "access-key") }}
{{- $_ := set $keys (empty $s3.endpoint | ternary "AWS_SECRET_ACCESS_KEY" "S3_SECRET_KEY") (dict "name" . "key" "secret-key") }}
{{- end }}
{{- with and (eq .role "job") $s3.outputCredentialsSecret }}
{{- $_ := set $keys "S3_OUTPUT_ACCESS_KEY" (dict "name" . "key" "access-key") }}
{{- $_ := set $keys "S3_OUTPUT_SECRET_KEY" (dict "name" . "key" "secret-key") }}
{{- end }}
{{- with $values.azure.credentialsSecret }}
{{- $_ := set $keys "AZURE_STORAGE_KEY" (dict "name" . "key" "key" "optional" true) }}
{{- $_ := set $keys "AZURE_STORAGE_SAS_TOKEN" (dict "name" . "key" "sas-token" "optional" true) }}
{{- end }}
{{- range $name, $key := $keys }}{{ $_ := set $references $name (dict "secretKeyRef" $key) }}{{ end }}
{{- end }}

{{- $own := .own.env | default dict }}
{{- if and .own.port (not (hasKey $own "FD_BIND")) }}
- {name: POD_IP, valueFrom: {fieldRef: {fieldPath: status.podIP}}}
{{- /* `kubectl port-forward` dials the pod's loopback. */}}
- {name: FD_BIND, value: "$(POD_IP){{ if eq .role "scheduler" }},127.0.0.1{{ end }}"}
{{- end }}
{{- range $name, $reference := $references }}
{{- if not (hasKey $own $name) }}
- {name: {{ $name }}, valueFrom: {{ toJson $reference }}}
{{- end }}
{{- end }}
{{- range $name, $value := $own }}{{ $_ := set $texts $name $value }}{{ end }}
{{- range $name, $value := $texts }}
{{- if not (has (toJson $value) (list "null" `""`)) }}
- {name: {{ quote $name }}, value: {{ include "footprint.literal" $value }}}
{{- end }}
{{- end }}
{{- end }}
