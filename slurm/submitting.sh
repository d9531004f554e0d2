# shellcheck shell=bash
# Sourced by pipeline.sh and study.sh: their options, and a chain of jobs on one folder.

# shellcheck source=slurm/common.sh
source "$SHAPE_HOME/slurm/common.sh"

dry_run='' run='' overrides=() operands=() submitted=()

# read_options USAGE ARGUMENTS...
read_options() {
  local usage=$1 options
  options=$(getopt --name "$0" --options h --longoptions help,dry-run,run:,config:,set: -- "${@:2}") || exit 2
  eval "set -- $options"
  while [[ $1 != -- ]]; do
    case $1 in
      -h | --help) echo "$usage" && exit ;;
      --dry-run) dry_run=yes && shift ;;
      --run) run=$2 && shift 2 ;;
      *) overrides+=("$1" "$2") && shift 2 ;;
    esac
  done
  # shellcheck disable=SC2034 # for the caller
  operands=("${@:2}")
  [[ $gpus_per_node =~ ^[0-9]+$ ]] || fail "gpus_per_node is '$gpus_per_node', but must be a whole number"
  ((gpus_per_node > 0)) || overrides=(--set device=cpu "${overrides[@]}")
}

# Inside a job, such as an interactive session, sbatch would pass that job's variables on, and srun
# would read them as options. The variables that configure SLURM's commands are kept.
clear_enclosing_job_variables() {
  [[ -n ${SLURM_JOB_ID:-} ]] || return 0
  local name
  for name in "${!SLURM_@}" "${!PMI_@}" "${!PMIX_@}"; do
    case $name in
      SLURM_CONF* | SLURM_CLUSTERS | SLURM_JWT | SLURM_SACK_* | PMIX_PREFIX | PMIX_MCA_*) ;;
      *) unset "$name" ;;
    esac
  done
}

# begin OPTION TEXT: every job gets the option with a file of that text, so that it has the settings
# as they are now, whatever becomes of the user's files meanwhile.
begin() {
  [[ $run != *[%\\]* ]] || fail "SLURM cannot write logs into $run, as it has a % or a backslash"
  clear_enclosing_job_variables
  settings_option=$1
  settings_file=$run/logs/settings-$(date +%Y%m%d-%H%M%S).toml

  # Job names end in this, which is how the jobs of one run are found again.
  label=$(cksum <<<"$run")
  label=${label%% *}
  if [[ -z $dry_run ]]; then
    local queued
    queued=$(squeue --noheader --me --format '%F %j' | sed -n "s/ shape-.*-$label\$//p" | sort -un | xargs)
    [[ -z $queued ]] || fail "$run already has jobs in the queue. Wait for them, or: scancel $queued"
    mkdir -p "$run/logs"
    echo "$2" >"$settings_file"
  fi

  resources=(
    --ntasks="$ranks" --cpus-per-task="$cpus_per_rank" --mem-per-cpu="$memory_per_cpu"
    --time="$time_limit" ${account:+--account="$account"} ${partition:+--partition="$partition"}
  )
  if ((gpus_per_node > 0)); then
    # launch.sh removes the per-task binding that this option implies.
    resources+=(--gpus-per-task=1 --nodes=$(((ranks + gpus_per_node - 1) / gpus_per_node)))
  fi
}

# submit NAME AFTER ARRAY OPTIONS...: AFTER is job ids with colons between, and ARRAY an array's
# indices or nothing. Sets `id`.
submit() {
  local name=${1//[^A-Za-z0-9.]/-} after=$2 array=$3 number=%j
  name=${name:0:80}
  shift 3
  [[ -z $array ]] || number=%A_%a
  local command=(
    sbatch --parsable --job-name="shape-$name-$label" --output="$run/logs/$name-$number.out"
    --open-mode=append --requeue --export=ALL
    ${after:+--dependency="afterok:$after" --kill-on-invalid-dep=yes}
    ${array:+--array="$array"} "${resources[@]}" "${sbatch_options[@]}"
    "$SHAPE_HOME/slurm/launch.sh" --run "$run" "$settings_option" "$settings_file" "$@"
  )
  if [[ -n $dry_run ]]; then
    id=JOB$((${#submitted[@]} + 1))
    printf '%s:%s\n' "$id" "$(printf ' %q' "${command[@]}")"
  elif id=$("${command[@]}"); then
    id=${id%%;*}
    echo "$id $name${after:+, after ${after//:/ }}"
  else
    ((${#submitted[@]} == 0)) || scancel "${submitted[@]}"
    rm "$settings_file"
    fail "SLURM refused the job for $name, so none is left in the queue. The resources come from ${SHAPE_SITE:-$SHAPE_HOME/slurm/site.sh}"
  fi
  submitted+=("$id")
}

# finish COMMAND: submits the job that sums up. `shape COMMAND` shows the progress.
finish() {
  local work=("${submitted[@]:1}")
  submit finish "$(IFS=: && echo "${work[*]:-${submitted[0]}}")" '' --stage all
  [[ -n $dry_run ]] || printf 'The logs go to %s.\nTo follow it: shape %s %q\nTo call it off: scancel %s\n' \
    "$run/logs" "$1" "$run" "${submitted[*]}"
}
