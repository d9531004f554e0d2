#!/usr/bin/env bash
# Submits a study of configs/studies as job arrays. Run it on a login node, from any folder.
set -euo pipefail

usage="usage: $0 STUDY [--dry-run] [--run DIR] [--config FILE]... [--set KEY=VALUE]...

STUDY is a study's file, or the folder of one that has begun. Submits a check; then an array for each
wave of searches and targets, so that work which variants share is done once; then a last job that
writes the table. The same command again carries an unfinished study on.
The cluster's details come from site.sh beside this script, and from the file that SHAPE_SITE names."

SHAPE_HOME=$(dirname "$(dirname "$(realpath "$0")")")
export SHAPE_HOME
# shellcheck source=slurm/submitting.sh
source "$SHAPE_HOME/slurm/submitting.sh"

read_options "$usage" "$@"
((${#operands[@]} == 1)) || fail "name one study, such as $SHAPE_HOME/configs/studies/main.toml; see --help"
file=${operands[0]}
name=${file##*/}
[[ -d $file ]] && usual=$file || usual=results/${name%.*}

run=$(realpath -m -- "${run:-$usual}")
study=$(shape study --toml --run "$run" "${overrides[@]}" -- "$file")
waves=$(shape study --waves --run "$run" <(echo "$study"))
begin --study "$study"

submit check '' '' --stage check
declare -A id_of=([check]=$id)
while IFS=$'\t' read -r wave parts needs; do
  [[ -n $wave ]] || continue
  after=''
  for need in ${needs:-check}; do after+=${after:+:}${id_of[$need]}; done
  submit "$wave" "$after" "$parts" --part array </dev/null
  id_of[$wave]=$id
done <<<"$waves"
finish study
