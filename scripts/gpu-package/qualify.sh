#!/usr/bin/env bash
# qualify.sh OUTPUT_DIR [--data PATH] [--only A,B]: tests and times SHAPE on this node; see --help.
set -euo pipefail

package=$(dirname "$(realpath "$0")")
# shellcheck source=/dev/null
source "$package/env.sh" || exit
PYTHONDONTWRITEBYTECODE=1 exec "${PYTHON:-python3}" "$package/bench/qualify.py" "$@"
