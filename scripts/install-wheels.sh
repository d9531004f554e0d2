#!/usr/bin/env bash
# install-wheels.sh TOOLS DIR PIP_ARGUMENTS...: installs PyPI packages into the virtual environment
# DIR, unless the same arguments and requirement files were installed there before.
set -euo pipefail

tools=$1 environment=$2
shift 2
stamp=$environment/.installed-$(for argument in "$@"; do
  if [[ -f $argument ]]; then cat "$argument"; else echo "$argument"; fi
done | cksum | cut -d ' ' -f 1)
[[ -e $stamp ]] && exit

echo "Installing $* into $environment"
[[ -x $environment/bin/python ]] || "$tools/bin/python" -m venv --without-pip "$environment"
"$tools/bin/python" -m pip --python "$environment/bin/python" install --quiet --no-compile \
  --only-binary :all: "$@"
touch "$stamp"
