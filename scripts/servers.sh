# What the scripts that run real servers share. The caller sets `state` to a folder of its own.
# shellcheck shell=bash

tools=${FOOTPRINT_TEST_TOOLS:-${XDG_CACHE_HOME:-$HOME/.cache}/footprint/tools}
PATH=$PATH:/usr/sbin:$tools/bin:$tools/node_modules/.bin
pids=()

# Usage: install_missing PROGRAM:PACKAGE...
install_missing() {
  local pair packages=()
  for pair; do
    command -v "${pair%:*}" >/dev/null || packages+=("${pair#*:}")
  done
  [ ${#packages[@]} -gt 0 ] || return 0
  apt-get update -qq
  (
    # Debian starts a server as it is installed, on every address, unless this says not to.
    if [ ! -e /usr/sbin/policy-rc.d ]; then
      trap 'rm /usr/sbin/policy-rc.d' EXIT
      install /dev/stdin /usr/sbin/policy-rc.d <<<$'#!/bin/sh\nexit 101'
    fi
    DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${packages[@]}" >/dev/null
  )
}

install_from_conda() {
  # Debian 12's curl signs SSE-C headers in the wrong order.
  [ -x "$tools/bin/curl" ] || micromamba create -y -q -p "$tools" -c conda-forge \
    curl minio-server kubernetes-server kubernetes-client kubernetes-helm etcd
}

# Usage: start NAME COMMAND...
start() {
  "${@:2}" >"$state/$1.log" 2>&1 &
  pids+=($!)
}

# Usage: wait_for NAME COMMAND...
wait_for() {
  for _ in $(seq 240); do
    if "${@:2}" >/dev/null 2>&1; then return; fi
    sleep 0.5
  done
  echo "$1 did not start:" >&2
  tail -n 20 "$state/$1.log" >&2
  exit 1
}

# Usage: make_certificates NAMES, as in IP:127.0.0.1,DNS:store.test
make_certificates() {
  mkdir "$state/certs"
  local request=(openssl req -x509 -newkey rsa:2048 -nodes)
  (
    cd "$state/certs"
    "${request[@]}" -subj /CN=test-ca -addext keyUsage=critical,keyCertSign -keyout ca.key -out ca.crt
    "${request[@]}" -subj /CN=test-server -CA ca.crt -CAkey ca.key -addext "subjectAltName=$1" \
      -addext basicConstraints=CA:FALSE -keyout private.key -out public.crt
  ) 2>/dev/null
}

export FOOTPRINT_TEST_S3_ACCESS_KEY=MADEUPACCESSKEY FOOTPRINT_TEST_S3_SECRET_KEY=made-up-secret-for-tests

start_minio() {
  start minio env MINIO_UPDATE=off MINIO_CALLHOME_ENABLE=off MINIO_BROWSER=off \
    MINIO_ROOT_USER="$FOOTPRINT_TEST_S3_ACCESS_KEY" MINIO_ROOT_PASSWORD="$FOOTPRINT_TEST_S3_SECRET_KEY" \
    minio server "$state/minio" --address "$FOOTPRINT_TEST_S3_ADDRESS" --certs-dir "$state/certs"
  wait_for minio curl --fail --cacert "$state/certs/ca.crt" "https://$FOOTPRINT_TEST_S3_ADDRESS/minio/health/cluster"
}

# Usage: start_api_server HOST PORT ETCD_PORT ETCD_PEER_PORT FLAG... It writes $state/kubeconfig.
start_api_server() {
  local url=https://$1:$2 etcd=http://127.0.0.1:$3
  start etcd etcd --data-dir "$state/etcd" --unsafe-no-fsync --listen-peer-urls "http://127.0.0.1:$4" \
    --listen-client-urls "$etcd" --advertise-client-urls "$etcd"
  echo 'test-token,test,1,"system:masters"' >"$state/tokens"
  start kubernetes kube-apiserver --etcd-servers "$etcd" --secure-port "$2" \
    --bind-address "$1" --advertise-address "$1" --endpoint-reconciler-type none \
    --tls-cert-file "$state/certs/public.crt" --tls-private-key-file "$state/certs/private.key" \
    --token-auth-file "$state/tokens" --service-account-issuer "$url" \
    --service-account-key-file "$state/certs/private.key" --service-account-signing-key-file "$state/certs/private.key" \
    --service-cluster-ip-range 10.96.0.0/24 "${@:5}"
  local kubectl=(kubectl --kubeconfig "$state/kubeconfig" --cache-dir "$state/cache")
  {
    "${kubectl[@]}" config set-cluster test --server "$url" --certificate-authority "$state/certs/ca.crt" --embed-certs
    "${kubectl[@]}" config set-credentials test --token test-token
    "${kubectl[@]}" config set-context test --cluster test --user test --namespace restricted
    "${kubectl[@]}" config use-context test
    wait_for kubernetes "${kubectl[@]}" get --raw /readyz
    "${kubectl[@]}" create namespace restricted
    "${kubectl[@]}" label namespace restricted pod-security.kubernetes.io/{enforce,warn}=restricted
  } >/dev/null
}
