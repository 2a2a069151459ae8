#!/usr/bin/env bash
# Runs a command as root on what looks like a machine of its own, so that a kubelet and containerd can do what
# they do to any node. It has its own processes, network, mounts and cgroup root. What it writes to /run, /var/lib,
# /var/log and TMPDIR stays in memory, and all of it ends with the command.
set -euo pipefail

unified() { [ -e /sys/fs/cgroup/cgroup.controllers ]; }

# Prints a line for each cgroup hierarchy: where it is mounted, this process's cgroup, and its controllers.
hierarchies() {
  while IFS=: read -r _ controllers path; do
    if unified; then
      # On cgroup v2, only a cgroup with no process of its own can hand controllers down.
      [ -n "$controllers" ] || echo /sys/fs/cgroup /
    else
      name=${controllers#name=}
      if [ -d "/sys/fs/cgroup/${name:-unified}" ]; then echo "/sys/fs/cgroup/${name:-unified} $path $controllers"; fi
    fi
  done </proc/self/cgroup
}

remove_cgroups() {
  for cgroup in "${cgroups[@]}"; do
    for _ in $(seq 300); do # The kernel may still be ending its processes.
      find "$cgroup" -depth -type d -exec rmdir {} + 2>/dev/null && break
      sleep 0.1
    done
    if [ -e "$cgroup" ]; then
      echo "sandbox: could not remove the cgroup $cgroup" >&2
      status=1
    fi
  done
}

outside() {
  if [ "$(id -u)" != 0 ]; then
    echo "A real kubelet needs root. Run: sudo -E env \"PATH=\$PATH\" make test-node" >&2
    exit 1
  fi
  cgroups=() status=1
  trap 'remove_cgroups; exit $status' EXIT
  while read -r mount path _; do
    cgroup=$(mktemp --directory "$mount$path/spillway-node.XXXXXX")
    cgroups+=("$cgroup")
    chmod 755 "$cgroup"
    if [ "$mount" = /sys/fs/cgroup/cpuset ]; then
      cat "$mount$path/cpuset.cpus" >"$cgroup/cpuset.cpus"
      cat "$mount$path/cpuset.mems" >"$cgroup/cpuset.mems"
    fi
  done < <(hierarchies)

  # When the first process of a PID namespace dies, the kernel kills the rest and drops their mounts.
  SANDBOX_CGROUPS=${cgroups[*]} setpriv --pdeathsig KILL \
    unshare --ipc --mount --net --pid --uts --propagation private --fork --kill-child --mount-proc "$0" --enter "$@" &
  sandbox=$!
  trap 'kill -KILL $sandbox' HUP INT QUIT TERM
  wait $sandbox && status=0
}

# The kubelet removes cgroups that it does not know, and kills what is in them. It gets to see only ours.
mount_cgroups() {
  local mounted version=1
  mounted=$(hierarchies)
  if unified; then version=2; fi
  umount --recursive /sys/fs/cgroup
  mount -t sysfs sysfs /sys
  [ $version = 2 ] || mount -t tmpfs -o mode=755 tmpfs /sys/fs/cgroup
  while read -r mount _ controllers; do
    mkdir -p "$mount"
    case $controllers in
      "") mount -t cgroup2 cgroup2 "$mount" ;;
      name=*) mount -t cgroup -o "none,$controllers" cgroup "$mount" ;;
      *) mount -t cgroup -o "$controllers" cgroup "$mount" ;;
    esac
  done <<<"$mounted"
  if [ $version = 2 ]; then
    mkdir /sys/fs/cgroup/init
    echo 0 >/sys/fs/cgroup/init/cgroup.procs
    sed 's/[^ ]\+/+&/g' /sys/fs/cgroup/cgroup.controllers >/sys/fs/cgroup/cgroup.subtree_control
  fi
}

# The kubelet writes these unless they have its values already. Any other write fails.
shield_kernel() {
  for folder in /proc/sys/{fs,kernel,vm}; do mount --bind -o ro "$folder" "$folder"; done
  for setting in vm/overcommit_memory=1 vm/panic_on_oom=0 kernel/panic=10 kernel/panic_on_oops=1 \
    kernel/keys/root_maxkeys=1000000 kernel/keys/root_maxbytes=25000000; do
    file=$(mktemp)
    echo "${setting#*=}" >"$file"
    mount --bind "$file" "/proc/sys/${setting%=*}"
  done
  # It would report the machine's out-of-memory kills as its own.
  mount --bind "$(mktemp)" /dev/kmsg
}

# A cgroup namespace has its root wherever its maker is.
enter() {
  for cgroup in $SANDBOX_CGROUPS; do echo 0 >"$cgroup/cgroup.procs"; done
  exec unshare --cgroup "$0" --inside "$@"
}

inside() {
  # Some paths there cannot be configured, and the kubelet deletes what it finds in them.
  for folder in /run /var/lib /var/log; do mount -t tmpfs -o mode=755 tmpfs $folder; done
  export TMPDIR=/run/tmp
  mkdir --mode=1777 $TMPDIR
  mount_cgroups
  shield_kernel
  mount --make-rshared / # Among the sandbox's own namespaces: they were cut off from the machine's above.
  ip link set lo up
  exec "$@"
}

case $$:${1-} in
  1:--enter) enter "${@:2}" ;;
  1:--inside) inside "${@:2}" ;;
  *) outside "$@" ;;
esac
