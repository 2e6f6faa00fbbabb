#!/bin/bash
# The init process of a test node, in namespaces of its own. When it ends, all of the node does.
set -eu
dir=$1 name=$2 address=$3 gateway=$4 image=$5
cd "$dir"

hostname "$name"
rm -f disabled
until ip link show eth0 >/dev/null 2>&1; do sleep 0.05; done
ip link set lo up
ip addr add "$address/24" dev eth0
ip link set eth0 up
ip route add default via "$gateway"

for folder in /run /var/lib /var/log; do mount -t tmpfs tmpfs "$folder"; done
if [ "$(stat -fc %T /sys/fs/cgroup)" = cgroup2fs ]; then
  mount -t cgroup2 cgroup2 /sys/fs/cgroup
else
  mount -t tmpfs tmpfs /sys/fs/cgroup
  for controller in blkio cpu cpuacct cpuset devices freezer memory pids; do
    mkdir "/sys/fs/cgroup/$controller"
    mount -t cgroup -o "$controller" cgroup "/sys/fs/cgroup/$controller"
  done
fi
mount --make-rshared /

# These settings are the host's, so the kubelet is shown copies and the host keeps its own.
pretend() {
  local copy
  copy=$(mktemp -p /run)
  echo "$2" >"$copy"
  mount --bind "$copy" "/proc/sys/$1"
}
pretend kernel/random/boot_id "$(cat /proc/sys/kernel/random/uuid)"
pretend kernel/panic 10
pretend kernel/panic_on_oops 1
pretend kernel/keys/root_maxkeys 1000000
pretend kernel/keys/root_maxbytes 25000000
pretend vm/overcommit_memory 1
pretend vm/panic_on_oom 0

containerd --config containerd.toml --root "$(mktemp -d "$dir/boot-XXXX")" &
until ctr --namespace k8s.io images import "$image" >/dev/null 2>&1; do sleep 0.2; done

# bin/systemctl starts and stops the kubelet through the file "disabled".
while sleep 0.2; do
  if [ ! -e disabled ]; then
    kubelet --config kubelet.json --kubeconfig kubelet.kubeconfig --node-ip "$address" &
    echo $! >/run/kubelet.pid
    wait $! || true
    rm /run/kubelet.pid
  fi
done
