#!/usr/bin/env bash
# The body of every job: starts shape_mpi on all of its tasks, and requeues the job if that will help.
set -euo pipefail

# SIGUSR2, which submitit sends, is forwarded as SIGUSR1.
launcher_pid='' requeue_requested='' terminated=''
trap 'requeue_requested=yes; kill -USR1 "$launcher_pid" 2>/dev/null || true' USR1 USR2
trap 'terminated=yes' TERM

SHAPE_HOME=${SHAPE_HOME:-$(dirname "$0")/..}
# shellcheck source=slurm/common.sh
source "$SHAPE_HOME/slurm/common.sh"

# run_with_retries COMMAND...: retries for a minute, because requests to a busy controller time out.
run_with_retries() {
  local delay_seconds
  for delay_seconds in 1 2 4 8 15 30; do
    "$@" && return
    echo "warning: $1 failed; retrying in $delay_seconds s" >&2
    sleep "$delay_seconds" || true
  done
  "$@"
}

# Prints this job's record on one line. The last task of an array has the ID of the whole array, for
# which scontrol lists every task.
get_job_record() {
  SLURM_TIME_FORMAT=%s run_with_retries scontrol --details --oneliner show job "$SLURM_JOB_ID" |
    grep "^JobId=$SLURM_JOB_ID "
}

# get_job_field NAME: prints that field of job_record, or nothing if the record lacks it.
get_job_field() {
  if [[ $job_record =~ \ $1=([^ ]*) ]]; then echo "${BASH_REMATCH[1]}"; fi
}

# A job that is submitted from inside another inherits those of the enclosing job's variables that it
# does not set itself. srun would read them as options.
clear_inherited_variables() {
  if [[ -n $(get_job_field MemPerTres) ]]; then
    unset SLURM_MEM_PER_CPU SLURM_MEM_PER_NODE
  elif [[ -n $(get_job_field MinMemoryCPU) ]]; then
    unset SLURM_MEM_PER_GPU SLURM_MEM_PER_NODE
  else
    unset SLURM_MEM_PER_GPU SLURM_MEM_PER_CPU
  fi
  [[ -n $(get_job_field ArrayJobId) ]] || unset "${!SLURM_ARRAY_@}"
  [[ $(get_job_field NtasksPerN:B:S:C) != 0:* ]] || unset SLURM_NTASKS_PER_NODE
  if [[ -n ${SLURM_STEP_ID:-} ]]; then
    unset "${!SLURM_STEP@}" "${!SLURM_CPU_BIND@}" "${!SLURM_MEM_BIND@}" SLURM_DISTRIBUTION
  fi
}

# Each rank selects its own GPU, but NCCL must see the node's other GPUs to reach them directly. A step
# without GPU options inherits the job's GPUs, and binds none to a task. --gpu-bind=none is no
# alternative: under SLURM 22.05 the tasks then get no CUDA_VISIBLE_DEVICES.
clear_gpu_options() {
  unset SLURM_GPUS "${!SLURM_GPUS_PER_@}" SLURM_GRES SLURM_TRES_PER_TASK SLURM_GPU_BIND SLURM_TRES_BIND
}

# mpirun starts one daemon on each other node with srun, and the ranks inherit the daemon's GPUs. Under
# --gpus-per-task=1 that is a single GPU, so the daemons' step must request all GPUs of those nodes.
# From 23.11 SLURM passes --external-launcher to that srun, which has the same effect.
request_gpus_for_mpirun_daemons() {
  [[ ${OMPI_MCA_plm_slurm_args:-} != *--external-launcher* ]] || return 0
  local resource resources remote_gpu_count=$((-${SLURM_GPUS_ON_NODE:-0}))
  IFS=, read -ra resources <<<"$(get_job_field JOB_GRES)"
  for resource in "${resources[@]}"; do
    if [[ $resource =~ ^gpu:(.*:)?([0-9]+)$ ]]; then remote_gpu_count=$((remote_gpu_count + BASH_REMATCH[2])); fi
  done
  if ((remote_gpu_count > 0)); then export SLURM_GPUS=$remote_gpu_count; fi
}

# `srun --mpi=list` also lists a plugin that cannot load its library, so this starts a step.
probe_pmix() {
  local output
  output=$(srun --mpi=pmix --nodes=1 --ntasks=1 --gres=none true 2>&1 </dev/null) && return
  echo "Using mpirun, because srun --mpi=pmix failed: ${output%%$'\n'*}"
  return 1
}

# Appends its input to $log. It ignores signals, so that the ranks' last output is copied.
copy_to_log() { trap '' TERM USR1 USR2 && tee --append --output-error=warn "$log"; }

# run_ranks COMMAND...: runs the launcher with a copy of its output in $log, and sets exit_status.
run_ranks() {
  exec 3> >(copy_to_log)
  local stdout_copier=$!
  exec 4> >(copy_to_log >&2 3>&-)
  local stderr_copier=$!
  "$@" >&3 2>&4 3>&- 4>&- &
  launcher_pid=$!
  exec 3>&- 4>&-
  # A signal interrupts the wait.
  while kill -0 "$launcher_pid" 2>/dev/null; do wait "$launcher_pid" || true; done
  exit_status=0
  wait "$launcher_pid" || exit_status=$?
  launcher_pid=''
  wait "$stdout_copier" "$stderr_copier" || true
}

# abandon_job REASON MESSAGE: `shape status` reads the status line.
abandon_job() {
  echo "The job is not requeued: $2."
  echo "shape-status: abandoned reason=$1"
  exit "$exit_status"
}

exit_status=1
job_record=$(get_job_record) || abandon_job slurm_error "scontrol cannot show job $SLURM_JOB_ID"
clear_inherited_variables
clear_gpu_options
job=${SLURM_ARRAY_JOB_ID:+${SLURM_ARRAY_JOB_ID}_$SLURM_ARRAY_TASK_ID}
job=${job:-$SLURM_JOB_ID}
# SLURM sets this itself only since 23.02.
SLURM_JOB_END_TIME=$(get_job_field EndTime)
export SLURM_JOB_END_TIME
# srun inherits sbatch's --export, which would hide the modules and env.sh from the ranks.
export SLURM_EXPORT_ENV=ALL SRUN_EXPORT_ENV=ALL

if [[ $launcher == srun ]] || { [[ $launcher == auto ]] && probe_pmix; }; then
  launch_command=(srun --mpi=pmix --cpus-per-task="${SLURM_CPUS_PER_TASK:-1}" --wait=20)
else
  request_gpus_for_mpirun_daemons
  launch_command=(mpirun -n "$SLURM_NTASKS" --bind-to none)
  # On SIGTERM mpirun would kill the ranks before they could save. They get their own from SLURM.
  if env --block-signal=TERM true 2>/dev/null; then launch_command=(env --block-signal=TERM "${launch_command[@]}"); fi
fi

log=$(mktemp)
trap 'rm -f "$log"' EXIT
stop_cause='' saved='' counts_as_attempt=yes
if [[ -n $terminated$requeue_requested ]]; then
  exit_status=75 counts_as_attempt='' # the signal arrived before the ranks started
else
  run_ranks "${launch_command[@]}" shape_mpi "$@"
  read -r stop_cause saved <<<"$(sed -n 's/.*shape-status: stopped cause=\(\w*\) saved=\(\w*\)$/\1 \2/p' "$log" | tail -n 1)"
  [[ -z $stop_cause ]] || exit_status=75
fi
((exit_status != 0)) || exit 0
((exit_status != 2)) || abandon_job invalid_input "its input is invalid"

job_state=$(SLURM_TIME_FORMAT=%s run_with_retries squeue --noheader --states=all --jobs "$job" \
  --Format 'State:|,StartTime:|,PreemptTime:|,Requeue:|,Comment:') ||
  abandon_job slurm_error "squeue cannot show job $job. The same command resumes it"
IFS='|' read -r state start_time preempt_time requeue_allowed comment <<<"$job_state"

# A grace time begins with SIGTERM. Before 24.05, SLURM records a job that exits during it as failed.
if [[ $preempt_time =~ ^[0-9]+$ && $state == RUNNING ]] && ((preempt_time >= start_time)); then
  terminated='' counts_as_attempt=''
  echo "The job was pre-empted."
elif [[ -n $terminated || $stop_cause == sigterm || $stop_cause == sigint || $state != RUNNING ]]; then
  echo "The job was told to end, so it does not requeue itself. The same command resumes it."
  exit "$exit_status"
fi

# The job's comment survives a requeue and needs no disk. It has a checksum of how each attempt ended,
# since the last clean stop. Saved work replaces the checksums with dashes, which match no later failure.
max_attempts=5
attempts=()
[[ $comment != shape-tries:* ]] || IFS=: read -ra attempts <<<"${comment#shape-tries:}"
if grep -q 'shape-status: saved$' "$log"; then attempts=("${attempts[@]/*/-}"); fi
if [[ $saved == work ]]; then
  attempts=()
elif [[ -n $counts_as_attempt ]]; then
  failure=${stop_cause:+$stop_cause $saved}
  failure=${failure:-$(grep '^error: ' "$log" | sort -u || true)}
  checksum=$(cksum <<<"${failure:-$exit_status}" | cut -d ' ' -f 1)
  if [[ " ${attempts[*]} " == *" $checksum "* ]] || ((${#attempts[@]} + 1 >= max_attempts)); then
    [[ -z $stop_cause ]] || abandon_job no_progress "it saves no work, and needs a longer time limit"
    abandon_job repeated_failure "it has failed again"
  fi
  # The user's trainer may be making progress from its own checkpoints.
  [[ $saved != trainer_files ]] || checksum=-
  attempts+=("$checksum")
fi

[[ $requeue_allowed != 0 ]] || abandon_job requeue_disabled "requeueing is disabled. The same command resumes it"
if [[ ${#attempts[@]} != 0 || $comment == shape-tries:* ]]; then
  run_with_retries scontrol update JobId="$job" Comment="shape-tries:$(IFS=: && echo "${attempts[*]}")" ||
    abandon_job slurm_error "scontrol cannot update job $job. The same command resumes it"
fi

echo "Requeueing job $job."
# A request that timed out may have succeeded. SLURM then sends SIGTERM, and no retry is needed.
# shellcheck disable=SC2329 # run_with_retries calls it
requeue_job() { [[ -n $terminated ]] || scontrol requeue "$job" || [[ -n $terminated ]]; }
run_with_retries requeue_job || abandon_job slurm_error "scontrol cannot requeue job $job. The same command resumes it"
exit "$exit_status"
