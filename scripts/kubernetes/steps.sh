# What the checks are made of.
# shellcheck shell=bash

first_night=$(date -u -d '2 days ago' +%F)
second_night=$(date -u -d yesterday +%F)
identities='jsonpath={.items[*].metadata.uid} {.items[*].status.containerStatuses[0].restartCount}'

fail() {
  echo "FAILED: $*" >&2
  kubectl get pods,jobs -o wide >&2
  exit 1
}

# Usage: has PATTERN... Its input must match each.
has() {
  local text=$(cat) pattern
  for pattern; do
    grep -q -- "$pattern" <<<"$text" || fail "$pattern is not in:"$'\n'"$text"
  done
}

# Usage: eventually WHAT COMMAND... The deadline only turns a hang into a failure.
eventually() {
  local deadline=$((SECONDS + 400))
  until "${@:2}" >/dev/null 2>&1; do
    [ $SECONDS -lt $deadline ] || fail "waited in vain until $1"
    sleep 2
  done
}

# The block of commands or values in the docs that has this text.
from_docs() {
  awk -v RS= -v text="$1" '/^(    |```)/ && index($0, text) { print; found = 1; exit } END { exit !found }' "$project/docs/cluster.md" |
    sed -E 's/REGISTRY/images.test/; /^```/d'
}

run_from_docs() {
  local commands
  commands=$(from_docs "$1")
  eval "$commands"
}

# Each emulated node has one slow CPU, and only the second is ever lost.
helm() {
  case $1 in
    install | upgrade) command helm "${@:1:3}" -f emulated.yaml "${@:4}" ;;
    *) command helm "$@" ;;
  esac
}

upgrade() {
  helm upgrade sizing deploy/chart -f values.yaml "$@" >/dev/null
}

settle() {
  kubectl rollout status deployment --timeout 400s >/dev/null
}

newest_job() {
  kubectl get jobs --sort-by .metadata.creationTimestamp -o name | tail -n 1
}

scheduled_job() {
  kubectl get jobs -o name | grep -m 1 -E -- '-job-[0-9]{8}$'
}

logs_have() {
  [[ $(kubectl logs "$1") = *"$2"* ]]
}

pods_have() {
  [[ $(kubectl get pods -o yaml | tr -s ' \n' ' ') = *"$1"* ]]
}

evictions() {
  kubectl get events --field-selector reason=Evicted -o 'jsonpath={.items[*].message}'
}

conditions_of() {
  kubectl get "$1" -o 'jsonpath={range .status.conditions[*]}{.type}: {.reason}{"\n"}{end}'
}

has_ended() {
  conditions_of "$1" | grep -E '^(Complete|Failed):'
}

# Usage: finish JOB Complete|Failed. It prints how the job ended, and its log.
finish() {
  eventually "$1 ends" has_ended "$1"
  local ending=$(conditions_of "$1"; kubectl logs --tail -1 --selector "job-name=${1#*/}" 2>&1)
  has "^$2:" <<<"$ending"
  echo "$ending" | tee -a "$state/jobs.log"
}

# Usage: run_sql QUERY HELM_FLAG... The query is to fail. Its servers are there before it starts.
run_sql() {
  upgrade "${@:2}"
  settle
  upgrade --set job.enabled=true --set job.backoffLimit=0 --set-literal "job.sql=$1" "${@:2}"
  finish "$(newest_job)" Failed
}

# Usage: s3 PATH CURL_FLAG... An object is under key 1.
s3() {
  local header=x-amz-server-side-encryption-customer key=$(jq -r '.["1"]' conf/encryption_keys.json) encryption=()
  [[ $1 != *.key1 ]] || encryption=(-H "$header-algorithm: AES256" -H "$header-key: $key"
    -H "$header-key-md5: $(base64 -d <<<"$key" | openssl md5 -binary | base64)")
  curl -sS --fail --cacert "$AWS_CA_BUNDLE" --aws-sigv4 aws:amz:us-east-1:s3 --user "$S3_ACCESS_KEY:$S3_SECRET_KEY" \
    -H x-amz-content-sha256:UNSIGNED-PAYLOAD "${encryption[@]}" "${@:2}" "https://s3.example.com/$1"
}

# The manifest and the page say when they were made.
same_files() {
  diff -r --exclude _manifest.json --exclude report.html "$1" "$2" || fail "$1 is not what one process gives"
}

# Usage: same_as_one_process RUN FLAG... It compares every file of s3://results/RUN, tables included.
same_as_one_process() {
  local name
  rm -rf fetched
  footprint compute --output "alone/$1" --overwrite "${@:2}" >/dev/null 2>&1
  for name in $(s3 "results?list-type=2&prefix=${1//\//%2F}%2F" | grep -oP "<Key>$1/\K[^<]+"); do
    s3 "results/$1/$name" --create-dirs -o "fetched/${name%.key1}"
  done
  same_files fetched "alone/$1"
}

# A generated log has two days, which become the day before yesterday and yesterday.
upload_two_days() {
  footprint generate --output days --requests 60000 2>/dev/null
  local shift=$(($(date -u -d "$first_night" +%s) - $(date -u -d 2024-01-01 +%s))) day file
  for day in "$first_night" "$second_night"; do
    for file in days/*; do
      gzip -dc "$file" | awk -F : -v OFS=: -v shift=$shift -v start="$(date -u -d "$day" +%s)" \
        '{ $3 = sprintf("%.3f", $3 + shift) } $3 + 0 >= start && $3 + 0 < start + 86400' | gzip >day.gz
      s3 "logs/days/${day//-//}/${file#*/}.key1" -T day.gz
    done
  done
}

enter_work_folder() {
  export S3_ENDPOINT=s3.example.com AWS_CA_BUNDLE=$state/certs/ca.crt
  export S3_ACCESS_KEY=$FOOTPRINT_TEST_S3_ACCESS_KEY S3_SECRET_KEY=$FOOTPRINT_TEST_S3_SECRET_KEY
  mkdir -p "$state/work/conf"
  cd "$state/work"
  [ ! -e deploy ] || return 0
  ln -s "$project/deploy" .
  echo "$S3_ACCESS_KEY" >access-key
  echo "$S3_SECRET_KEY" >secret-key
  echo "{\"1\": \"$(openssl rand -base64 32)\"}" >conf/encryption_keys.json
  kubectl create secret generic store-ca --from-file "$AWS_CA_BUNDLE" >/dev/null
  s3 logs -X PUT
  s3 results -X PUT
  footprint generate --output s3://logs/edge --requests 50000 2>/dev/null
  footprint generate --output s3://logs/large --requests 1500000 2>/dev/null
  upload_two_days
  cat >emulated.yaml <<END
s3: {caSecret: store-ca}
scheduler: {nodeSelector: {kubernetes.io/hostname: node1}}
job: {nodeSelector: {kubernetes.io/hostname: node1}}
executors:
  resources: {requests: {cpu: 250m}}
  affinity:
    podAntiAffinity:
      requiredDuringSchedulingIgnoredDuringExecution:
        - {topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {app.kubernetes.io/component: executor}}}
END
  echo 'executors: {resources: {limits: {memory: 200Mi}}, scratch: {emptyDir: {sizeLimit: 8Mi}}}' >cramped.yaml
  echo 'job: {args: [compute, --input, "s3://logs/large", --output, "s3://results/large", --split-by, site, --overwrite]}' >large.yaml
}
