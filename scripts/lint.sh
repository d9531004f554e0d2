#!/usr/bin/env bash
# lint.sh BUILD_DIR TOOLS JOBS [PATTERN]: runs every linter, from PATH, with warnings as errors.
# PATTERN limits clang-tidy, which is the slow one, to the sources that match it.
set -euo pipefail

build=$1 tools=$2 jobs=$3 pattern=${4:-}

list_files() { git ls-files -z --cached --others --exclude-standard -- "$@"; }

list_files '*.cpp' '*.hpp' '*.cu' '*.cuh' | xargs -0 clang-format --dry-run --Werror
list_files '*.sh' '*.sh.in' .ci/run | xargs -0 shellcheck --external-sources
ruff check --quiet .
ruff format --quiet --check .
list_files '*.py' ':!tests' | xargs -0 mypy --no-error-summary

# The kernels are checked through tests/support/devices.cpp, which compiles them for the host.
"$tools/bin/python" scripts/run_clang_tidy.py "$build" "$tools" "$jobs" "$pattern"
echo "Lint is clean."
