#!/usr/bin/env bash
# local-slurm.sh 22.05|24.11 COMMAND...: runs COMMAND on node1 of a temporary SLURM cluster of that
# version. The cluster has its own network, mount and PID namespaces, so several can run at once, and
# all of its processes end with COMMAND.
#
# node1 and node2 each have 8 simulated cores and 4 simulated GPUs. The partitions are:
#   all      node1; the default, with a pre-emption grace time of 30 seconds
#   urgent   node1; its jobs pre-empt those of the other partitions
#   pair     node1 and node2
#
# It needs root and Debian 12's slurm-wlm, munge, libpmix-dev and iproute2. Version 24.11 comes from
# install-slurm.sh.
set -euo pipefail

if (($# < 2)) || [[ $1 != 22.05 && $1 != 24.11 ]]; then
  echo "usage: $0 22.05|24.11 COMMAND..." >&2
  exit 2
fi
version=$1
scripts=$(dirname "$(realpath "$0")")
prefix=$(realpath -m "$scripts/../.deps/slurm-24.11")
PATH=$PATH:/usr/sbin

if (($$ != 1)); then
  [[ $version != 24.11 ]] || "$scripts/install-slurm.sh" "$prefix"
  unshare --net --mount --uts --pid --mount-proc --kill-child "$BASH" "$0" "$@" <&0 &
  trap 'kill -KILL $!' HUP INT TERM # unshare ignores SIGINT and SIGTERM
  wait $!
  exit
fi
shift

# /run holds the state, and /dev/shm Open MPI's segments, whose names would collide between clusters.
for directory in /run /dev/shm; do mount -t tmpfs tmpfs "$directory"; done
state=/run/cluster
mkdir -p "$state"/{controller,node1,node2,tmp-node1,tmp-node2}
export SLURM_CONF=$state/slurm.conf

libraries=/usr/lib/$(uname -m)-linux-gnu
plugins=$libraries/slurm-wlm
if [[ $version == 24.11 ]]; then
  PATH=$prefix/slurm/bin:$PATH
  plugins=$prefix$plugins
  # The path of libpmix is compiled into SLURM's plugin.
  mount --bind "$prefix$libraries/pmix2" "$libraries/pmix2"
fi

hostname node1
printf '127.0.0.1 localhost\n10.0.0.1 node1\n10.0.0.2 node2\n' >"$state/hosts"
mount --bind "$state/hosts" /etc/hosts
ip netns add node2
ip link add link0 type veth peer name link0 netns node2
ip -batch - <<<$'address add 10.0.0.1/24 dev link0\nlink set link0 up\nlink set lo up'
ip -netns node2 -batch - <<<$'address add 10.0.0.2/24 dev link0\nlink set link0 up\nlink set lo up'

for gpu in 0 1 2 3; do mknod "$state/gpu$gpu" c 1 3; done
echo "Name=gpu File=$state/gpu[0-3] Flags=nvidia_gpu_env" >"$state/gres.conf"
[[ $version != 24.11 ]] || echo CgroupPlugin=disabled >"$state/cgroup.conf"
(umask 077 && head -c 256 /dev/urandom >"$state/key")

# A requeued job waits for its credential to expire, which by default takes two minutes.
cat >"$SLURM_CONF" <<END
ClusterName=test
SlurmUser=root
SlurmctldHost=node1
PluginDir=$plugins
AuthInfo=socket=$state/munge.socket,cred_expire=5
StateSaveLocation=$state/controller
SlurmdSpoolDir=$state/%n
TmpFS=$state/tmp-%n
SlurmctldPidFile=$state/controller.pid
SlurmdPidFile=$state/%n.pid
MailProg=/bin/true
ProctrackType=proctrack/linuxproc
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=sched_interval=1,batch_sched_delay=0,bf_interval=1
SlurmdParameters=config_overrides
PreemptType=preempt/partition_prio
PreemptMode=REQUEUE
GresTypes=gpu
NodeName=node[1-2] CPUs=8 RealMemory=16000 Gres=gpu:4
PartitionName=all Nodes=node1 Default=YES GraceTime=30
PartitionName=urgent Nodes=node1 PriorityTier=2
PartitionName=pair Nodes=node[1-2]
END

start_daemon() { "$@" >>"$state/log" 2>&1 & }
wait_until() {
  timeout 60 sh -c "until $1; do sleep 0.2; done" 2>/dev/null && return
  cat "$state/log" >&2
  echo "error: SLURM $version did not start: timeout waiting for '$1'" >&2
  exit 1
}
actual_version=$(sinfo --version)
if [[ $actual_version != *" $version."* ]]; then
  echo "error: expected SLURM $version, but $(command -v sinfo) is $actual_version" >&2
  exit 1
fi
start_daemon munged --foreground --force --key-file="$state/key" --socket="$state/munge.socket" \
  --pid-file="$state/munge.pid" --seed-file="$state/seed"
wait_until "[ -S $state/munge.socket ]"
start_daemon slurmctld -D
slurmd=(slurmd -D -d "$(command -v slurmstepd)")
start_daemon "${slurmd[@]}"
start_daemon nsenter --net=/run/netns/node2 unshare --uts sh -c 'hostname node2 && exec "$@"' sh "${slurmd[@]}"
wait_until "sinfo -h -p pair -o '%D %t' | grep -qx '2 idle'"

# No exec: this shell is the namespace's init process, and reaps orphans.
"$@"
