{{/*
A pod's metadata and spec. It takes the chart's context as `top`, and:
  role     scheduler, executor, job or test
  own      that role's values
  command  the program and its arguments
  env      variables, which the role's own override
  files    what it has in /job, by name. They are a part of the pod, so no upgrade changes them under it
*/}}
{{- define "footprint.pod" -}}
metadata:
  labels: {{- include "footprint.podLabels" . | nindent 4 }}
  {{- $annotations := deepCopy (.own.podAnnotations | default dict) }}
  {{- with .own.port }}
  {{- $_ := merge $annotations (dict "prometheus.io/scrape" "true" "prometheus.io/port" (add1 . | toString)) }}
  {{- end }}
  {{- range $name, $content := .files }}
  {{- $_ := set $annotations (print "footprint/" $name) $content }}
  {{- end }}
  annotations: {{ toJson $annotations }}
spec: {{- include "footprint.podSpec" . | nindent 2 }}
{{- end }}

{{- define "footprint.podLabels" -}}
{{- $labels := include "footprint.labels" .top | fromYaml }}
{{- $_ := set $labels "app.kubernetes.io/component" .role }}
{{- if and .top.Values.azure.useRole (ne .role "scheduler") }}
{{- $_ := set $labels "azure.workload.identity/use" "true" }}
{{- end }}
{{- merge $labels (.own.podLabels | default dict) | toYaml }}
{{- end }}

{{- define "footprint.podSpec" -}}
{{- $values := .top.Values }}
{{- if not (or $values.tls.secret $values.insecure) }}
{{- fail "set tls.secret, or else insecure=true" }}
{{- end }}
{{- $readsData := has .role (list "executor" "job") }}
{{- $claim := ternary $values.data.claim "" $readsData }}
{{- $secrets := dict "tls" $values.tls.secret }}
{{- if $readsData }}
{{- $secrets = merge $secrets (dict "keys" $values.s3.keysSecret "s3-ca" $values.s3.caSecret "gcs" $values.gcs.credentialsSecret) }}
{{- end }}
{{- /* Helm merges a user's volume with the default one. */}}
{{- $scratch := .own.scratch | default (dict "emptyDir" dict) }}
{{- $scratch = gt (len $scratch) 1 | ternary (omit $scratch "emptyDir") $scratch }}
{{- $room := dig "emptyDir" "sizeLimit" "" $scratch }}
{{- $resources := deepCopy (.own.resources | default dict) }}
{{- $podsRoom := dig "limits" "ephemeral-storage" "" $resources }}
{{- if and $podsRoom (hasKey $scratch "emptyDir") (or (not $room) (lt (include "footprint.bytes" $podsRoom | float64) (include "footprint.bytes" $room | float64))) }}
{{- $room = $podsRoom }}
{{- end }}
{{- if and $room (not $podsRoom) (ne (dig "emptyDir" "medium" "" $scratch) "Memory") }}
{{- $_ := merge $resources (dict "requests" (dict "ephemeral-storage" $room)) }}
{{- end }}
{{- $env := deepCopy (.env | default dict) }}
{{- if eq .role "executor" }}
{{- $_ := merge $env (dict "FD_SCRATCH_LIMIT" $room "FD_ALLOW_PATH" (empty $claim | ternary "" "/data")) }}
{{- end -}}
automountServiceAccountToken: false
enableServiceLinks: false
{{- if not .own.port }}
restartPolicy: Never
{{- end }}
{{- $account := include "footprint.serviceAccount" .top }}
{{- if and $account $readsData }}
serviceAccountName: {{ quote $account }}
{{- end }}
securityContext: {{ toJson (empty $claim | ternary $values.podSecurityContext (omit $values.podSecurityContext "fsGroup")) }}
imagePullSecrets: {{ toJson $values.image.pullSecrets }}
{{- range $field, $value := pick .own "nodeSelector" "tolerations" "affinity" "topologySpreadConstraints" "priorityClassName" }}
{{- if $value }}
{{ $field }}: {{ toJson $value }}
{{- end }}
{{- end }}
containers:
  - name: {{ .role }}
    image: {{ printf "%s:%s" $values.image.repository (include "footprint.text" ($values.image.tag | default .top.Chart.AppVersion)) | quote }}
    command: [{{ first .command }}]
    args:
      {{- range concat (rest .command) (.own.extraArgs | default list) }}
      - {{ include "footprint.literal" . }}
      {{- end }}
    securityContext: {{ toJson $values.securityContext }}
    resources: {{ toJson $resources }}
    terminationMessagePolicy: FallbackToLogsOnError
    env: {{- include "footprint.env" (merge (dict "env" $env "readsData" $readsData) (omit . "env")) | trim | nindent 6 }}
    {{- with .own.port }}
    ports:
      - {name: work, containerPort: {{ . }}}
      - {name: metrics, containerPort: {{ add1 . }}}
    livenessProbe: {httpGet: {path: /healthz, port: {{ add1 . }}}, timeoutSeconds: 5, failureThreshold: 6}
    readinessProbe: {httpGet: {path: /readyz, port: {{ add1 . }}}, timeoutSeconds: 5, periodSeconds: 5}
    {{- end }}
    volumeMounts:
      - {name: scratch, mountPath: /scratch}
      {{- range $volume, $secret := $secrets }}
      {{- if $secret }}
      - {name: {{ $volume }}, mountPath: /secrets/{{ $volume }}, readOnly: true}
      {{- end }}
      {{- end }}
      {{- if $claim }}
      - {name: data, mountPath: /data, readOnly: {{ eq .role "executor" }}}
      {{- end }}
      {{- if .files }}
      - {name: files, mountPath: /job, readOnly: true}
      {{- end }}
      {{- range .own.extraVolumeMounts }}
      - {{ toJson . }}
      {{- end }}
volumes:
  - {{ toJson (merge (dict "name" "scratch") $scratch) }}
  {{- range $volume, $secret := $secrets }}
  {{- if $secret }}
  {{- /* With no fsGroup the files are root's, so they are 0444 in place of 0440. The pod has one container. */}}
  - {name: {{ $volume }}, secret: {secretName: {{ quote $secret }}, defaultMode: {{ empty $claim | ternary 288 292 }}}}
  {{- end }}
  {{- end }}
  {{- if $claim }}
  - {name: data, persistentVolumeClaim: {claimName: {{ quote $claim }}, readOnly: {{ eq .role "executor" }}}}
  {{- end }}
  {{- with .files }}
  - name: files
    downwardAPI:
      items:
        {{- range $name, $_ := . }}
        - {path: {{ quote $name }}, fieldRef: {fieldPath: "metadata.annotations['footprint/{{ $name }}']"}}
        {{- end }}
  {{- end }}
  {{- range .own.extraVolumes }}
  - {{ toJson . }}
  {{- end }}
{{- end }}
