#!/usr/bin/env bash
# test-cluster.sh TEST_PROGRAM: runs the tests whose names begin with Slurm under each SLURM version,
# and the other tests once. The SLURM tests mostly wait, so they run in shards, each on its own cluster.
set -euo pipefail

program=$1
scripts=$(dirname "$0")
versions=(22.05 24.11)
shard_count=4
shard_timeout_seconds=900

"$scripts/install-slurm.sh" "$scripts/../.deps/slurm-24.11"

log_directory=$(mktemp -d)
declare -A pid_by_name=()
trap 'kill "${pid_by_name[@]}" 2>/dev/null || true; rm -rf "$log_directory"' EXIT

# start_tests NAME COMMAND...
start_tests() {
  "${@:2}" >"$log_directory/$1" 2>&1 &
  pid_by_name[$1]=$!
}

for version in "${versions[@]}"; do
  for ((shard = 0; shard < shard_count; ++shard)); do
    start_tests "SLURM $version, shard $shard" "$scripts/local-slurm.sh" "$version" \
      timeout "$shard_timeout_seconds" env GTEST_TOTAL_SHARDS=$shard_count GTEST_SHARD_INDEX=$shard \
      "$program" --gtest_filter='Slurm*'
  done
done
start_tests "Without SLURM" "$program" --gtest_filter='-Slurm*'

failed=()
mapfile -t names < <(printf '%s\n' "${!pid_by_name[@]}" | sort)
for name in "${names[@]}"; do
  wait "${pid_by_name[$name]}" || failed+=("$name")
  unset "pid_by_name[$name]"
  echo "== $name"
  cat "$log_directory/$name"
done
if ((${#failed[@]} > 0)); then
  printf 'Failed: %s\n' "${failed[@]}" >&2
  exit 1
fi
echo "The cluster tests passed in $SECONDS s."
