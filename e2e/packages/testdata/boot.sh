#!/bin/sh
# Starts a program as PID 1 of a throwaway system, which shares only the network with this machine.
#
# With OWN_NETWORK set, it has a loopback interface and network settings of its own instead.
#
# usage: boot.sh IMAGE SCRATCH DISTS CGROUP PROGRAM...
set -eu

if [ $$ != 1 ]; then
  echo $$ >"$4/cgroup.procs"
  exec unshare --mount --pid --uts --ipc --cgroup ${OWN_NETWORK:+--net} --fork --kill-child sh "$0" "$@"
fi
image=$1 scratch=$2 dists=$3
shift 4

mount -t tmpfs scratch "$scratch"
cd "$scratch"
mkdir upper work root
mount -t overlay -o "lowerdir=$image,upperdir=upper,workdir=work" root root
cd root

mkdir dists old
mount --bind -o ro "$dists" dists
mount -t proc proc proc
mount --bind -o ro proc/sys proc/sys
if [ "${OWN_NETWORK:-}" ]; then
  bin/busybox ip link set lo up
  mount --bind proc/sys/net proc/sys/net
  mount -o remount,bind,rw proc/sys/net
fi
mount -t sysfs -o ro sysfs sys
mount -t cgroup2 cgroup2 sys/fs/cgroup
mount -t tmpfs -o mode=755 run run
mount -t tmpfs -o mode=755 dev dev
for node in null zero full random urandom tty; do cp -a "/dev/$node" dev/; done
ln -s /proc/self/fd dev/fd
# The image has this machine's name server. It needs none, and nothing in it may run on a timer.
rm -f etc/resolv.conf etc/hostname
ln -s /dev/null etc/systemd/system/timers.target
ln -s /dev/null etc/systemd/system/getty.target
# A test that wants a container runtime starts it.
rm -f etc/systemd/system/*.wants/containerd.* etc/systemd/system/*.wants/podman*
mkdir -p etc/systemd/system-preset
printf 'disable containerd*\ndisable podman*\n' >etc/systemd/system-preset/00-test.preset

pivot_root . old
umount --lazy /old
mount --make-rshared /
: >/throwaway
echo booted
export container=outvane-test
exec setpriv --bounding-set -net_admin,-sys_boot,-sys_module,-sys_rawio,-sys_time "$@"
