#!/usr/bin/env bash
# Submits a whole study as dependent jobs. Run it on a login node, from any folder.
set -euo pipefail

usage="usage: $0 [--dry-run] [--run DIR] [--config FILE]... [--set KEY=VALUE]...

Submits a check; then the search and every target, side by side as far as they are independent;
then a last job that sums up. The same command again carries an unfinished study on.
The cluster's details come from site.sh beside this script, and from the file that SHAPE_SITE names."

SHAPE_HOME=$(dirname "$(dirname "$(realpath "$0")")")
export SHAPE_HOME
# shellcheck source=slurm/submitting.sh
source "$SHAPE_HOME/slurm/submitting.sh"

read_options "$usage" "$@"
((${#operands[@]} == 0)) || fail "'${operands[0]}' is not an option; see --help"

run=$(realpath -m "${run:-results/default}")
settings=$(shape settings --toml --run "$run" "${overrides[@]}")
parts=$(shape parts --run "$run" --config <(echo "$settings"))
begin --config "$settings"

submit check '' '' --stage check
check=$id search=''
while IFS=$'\t' read -r part needs_search; do
  after=$check
  [[ -z $needs_search ]] || after=$search
  submit "$part" "$after" '' --stage all --part "$part" </dev/null
  [[ $part != search ]] || search=$id
done <<<"$parts"
finish status
