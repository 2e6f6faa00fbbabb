#!/bin/sh
# Stands in for systemd on a test node, for the one unit that it has.
set -eu
[ "$2" = kubelet ]
disabled=$(dirname "$0")/../disabled
if [ "$1" != start ]; then
  touch "$disabled"
  while [ -e /run/kubelet.pid ]; do
    kill -KILL "$(cat /run/kubelet.pid)" 2>/dev/null || true
    sleep 0.1
  done
fi
[ "$1" = stop ] || rm -f "$disabled"
