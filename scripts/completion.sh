# shellcheck shell=bash
# Tab completion for bash, which env.sh loads. It asks the programs, so it is never out of date.
_shape_complete() {
  local program=$1 word=$2 previous=$3 choices=
  if [[ $previous == --set ]]; then
    choices=$(shape settings --toml | sed -n 's/^\([a-z][^ ]*\) = .*/\1=/p')
    compopt -o nospace 2>/dev/null
  elif [[ $previous == --stage ]]; then
    choices=$("$program" --help | sed -n 's/.*{\(.*\)}.*/\1/p' | tr , ' ')
  elif [[ $word == -* ]]; then
    local command=("$program")
    [[ $program == *shape_mpi ]] || ((COMP_CWORD == 1)) || command+=("${COMP_WORDS[1]}")
    choices=$("${command[@]}" --help 2>/dev/null | grep -oE -e '--[a-z][a-z-]+' | sort -u)
  elif [[ $program != *shape_mpi ]] && ((COMP_CWORD == 1)); then
    choices=$("$program" --help | sed -n '/^SUBCOMMANDS/I,$s/^  \([a-z]\+\) .*/\1/p')
  fi
  mapfile -t COMPREPLY < <(compgen -W "$choices" -- "$word")
}
complete -o default -F _shape_complete shape shape_mpi
