#!/bin/sh
# Prints a Secret with each service's own keys, and one with the NATS nodes' configuration, for `kubectl apply -f -`.
set -eu
[ $# -eq 1 ] || { echo "Usage: $0 DATA_FOLDER" >&2; exit 2; }
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

secret() {
  echo ---
  kubectl create secret generic "$1" --namespace holdpoint --from-file "$2" --dry-run=client -o yaml
}

domain=nats.holdpoint.svc.cluster.local
"$(dirname "$0")/../nats/cluster.sh" "$work/nats" nats-0.$domain nats-1.$domain nats-2.$domain --data "$1" \
  --monitor 0.0.0.0:8222 --tls-cert /etc/nats-tls/tls.crt --tls-key /etc/nats-tls/tls.key --tls-ca /etc/nats-tls/ca.crt
holdpoint --data "$1" keys split "$work/split" >/dev/null

secret nats-config "$work/nats"
for folder in "$work"/split/*; do secret "$(basename "$folder")-keys" "$folder/keys"; done
