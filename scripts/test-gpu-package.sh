#!/usr/bin/env bash
# test-gpu-package.sh ARCHIVE TOOLS WHEELS: rehearses the package on the CPU as on a bare node, with
# no checkout and no network, and with faults planted in it. It needs root and iproute2.
set -euo pipefail

if [[ ! -v SHAPE_NODE ]]; then
  SHAPE_NODE=$(mktemp -d)
  trap 'rm -rf "$SHAPE_NODE"' EXIT
  tar -xf "$1" -C "$SHAPE_NODE"
  SHAPE_NODE=$SHAPE_NODE unshare --mount --net "$0" "$@"
  exit
fi

# Only an interpreter and the wheel stay visible, at other paths.
mkdir "$SHAPE_NODE"/{python,wheels}
mount --bind "$2" "$SHAPE_NODE/python"
mount --bind "$3"/lib/python*/site-packages "$SHAPE_NODE/wheels"
checkout=$PWD
cd "$SHAPE_NODE"
mount -t tmpfs none "$checkout"
ip link set lo up
export DEVICE=cpu PYTHON=$PWD/python/bin/python PYTHONPATH=$PWD/wheels

# expect_status STATUS COMMAND...
expect_status() {
  local actual=0
  "${@:2}" 2>&1 | tee output || actual=$?
  ((actual == $1)) || { echo "error: '${*:2}' exited with $actual, not $1" >&2 && exit 1; }
}
# expect_parts JSON: the status of each part in qualification.json.
expect_parts() {
  python/bin/jq --exit-status ".parts | map_values(.status) == $1" out/qualification.json >/dev/null ||
    { echo "error: the parts' statuses are not $1" >&2 && tail -n 30 out/logs/* && exit 1; }
}
plant_test() {
  rm shape-gpu/tests/*
  printf '#!/bin/sh\n%s\n' "$1" >shape-gpu/tests/test_planted
  chmod +x shape-gpu/tests/test_planted
}

echo "A part that fails does not stop the others:"
plant_test 'exit 1'
expect_status 1 shape-gpu/qualify.sh out --only tests,nccl,stages
expect_parts '{tests: "failed", nccl: "passed", stages: "passed"}'
[[ -s out/samples.png ]]

echo "A part that hangs times out, and a rerun keeps the other parts' results:"
plant_test 'sleep 1000'
expect_status 1 shape-gpu/qualify.sh out --only tests --timeout-factor 0.01
expect_parts '{tests: "timed out", nccl: "passed", stages: "passed"}'

echo "Another wheel gets a message with both versions:"
mkdir -p other/torch
touch other/torch/__init__.py
echo "__version__ = '1.2.3+cu45'" >other/torch/version.py
PYTHONPATH=$PWD/other expect_status 2 shape-gpu/qualify.sh out
grep -qE 'PyTorch [0-9.]+\+cu[0-9]+, but .* 1\.2\.3\+cu45' output
echo "The GPU package passes its rehearsal."
