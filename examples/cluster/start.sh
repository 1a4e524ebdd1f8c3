#!/bin/sh
# Starts a cluster of three nodes on this machine, and stops them all on Ctrl-C.
# The variables name the binary, the folder, the first of three ports for clients, and the first of three for peers.
set -eu
busbar=${BUSBAR:-busbar} dir=${DIR:-cluster-data} host=${HOST_IP:-127.0.0.1} port=${PORT:-5672} peer=${PEER_PORT:-7672}

command -v "$busbar" >/dev/null || { echo "$busbar is not on the PATH: run go install ./cmd/busbar, or set BUSBAR" >&2; exit 1; }
mkdir -p "$dir"
[ -s "$dir/secret" ] || (umask 077 && od -An -N32 -tx1 /dev/urandom | tr -d ' \n' >"$dir/secret")

pids=
stop() {
	trap '' INT TERM HUP
	# A node that is gone already is no failure.
	kill $pids 2>/dev/null || true
	wait
}
trap 'exit 0' INT TERM HUP
trap stop EXIT

offset=0
for node in a b c; do
	"$busbar" serve --listen "$host:$((port + offset))" --data "$dir/$node" \
		--node "$node" --peers "a=$host:$peer,b=$host:$((peer + 1)),c=$host:$((peer + 2))" --cluster-secret-file "$dir/secret" \
		>/dev/null &
	pids="$pids $!"
	echo "node $node is process $!, at amqp://$host:$((port + offset))"
	offset=$((offset + 1))
done

until "$busbar" cluster status --url "amqp://$host:$port" >/dev/null 2>&1; do
	for pid in $pids; do
		kill -0 "$pid" 2>/dev/null || exit 1 # it has said why
	done
	sleep 0.1
done
echo "the cluster is ready; Ctrl-C stops it"
wait
