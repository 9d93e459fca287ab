#!/bin/sh
# Writes the configuration of a three-node cluster: DIR/nats-0.conf to DIR/nats-2.conf, one for each host. They hold secrets.
# Further options go to `holdpoint nats config`: --data, or the --tls-* files as the nodes will see them.
set -eu
[ $# -ge 4 ] || { echo "Usage: $0 DIR HOST0 HOST1 HOST2 [OPTION...]" >&2; exit 2; }
folder=$1 routes=$2:6222,$3:6222,$4:6222
shift 4

umask 077
mkdir -p "$folder"
for name in nats-0 nats-1 nats-2; do
  config=$(holdpoint nats config --name $name --routes "$routes" --store /var/lib/nats \
    --listen 0.0.0.0:4222 --cluster-listen 0.0.0.0:6222 --monitor 127.0.0.1:8222 "$@")
  printf '%s\n' "$config" > "$folder/$name.conf"
done
