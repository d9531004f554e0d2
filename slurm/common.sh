# shellcheck shell=bash
# Sourced by launch.sh and pipeline.sh: reads the site's file, and puts SHAPE's programs on PATH.

fail() {
  echo "error: $*" >&2
  exit 2
}

read_site_file() {
  [[ -f $1 ]] || fail "the site's file $1 does not exist"
  local known=(modules launcher account partition ranks gpus_per_node cpus_per_rank memory_per_cpu
    time_limit sbatch_options)
  local text name
  text=$(sed 's/^\xEF\xBB\xBF//; s/\r$//' "$1")
  while read -r name; do
    [[ " ${known[*]} " == *" $name "* ]] || fail "$1 sets $name, which is none of: ${known[*]}"
  done < <(sed -n 's/^ *\([a-z][a-z_]*\)=.*/\1/p' <<<"$text")
  # shellcheck disable=SC2064 # $1 is to be read now
  trap "fail $(printf %q "$1 has a line that bash cannot run; write name=value, without spaces")" ERR
  # shellcheck source=slurm/site.sh
  source <(echo "$text")
  trap - ERR
}

read_site_file "$SHAPE_HOME/slurm/site.sh"
if [[ -n ${SHAPE_SITE:-} ]]; then
  SHAPE_SITE=$(realpath -m "$SHAPE_SITE")
  read_site_file "$SHAPE_SITE"
fi
[[ $launcher =~ ^(auto|srun|mpirun)$ ]] || fail "launcher is '$launcher', but must be auto, srun or mpirun"

if [[ -n ${modules[*]} ]]; then
  set +u # modules' own scripts read variables that are not set
  module load "${modules[@]}" || fail "cannot load the modules ${modules[*]}"
  set -u
fi

# An installation keeps env.sh beside slurm/, and a checkout in its build folder.
environment=$SHAPE_HOME/env.sh
[[ -f $environment ]] || environment=${SHAPE_BUILD:-$SHAPE_HOME/build}/env.sh
[[ -f $environment ]] || fail "$environment does not exist; run 'make build' first"
# shellcheck source=/dev/null
source "$environment"
command -v shape_mpi >/dev/null || fail "shape_mpi has not been built; run 'make build' first"
