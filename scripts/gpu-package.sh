#!/usr/bin/env bash
# gpu-package.sh BUILD_DIR TOOLS WHEELS ARCHIVE: packs the programs, the GPU tests, the benchmarks
# and their libraries, for a node that has the PyTorch wheel of WHEELS and nothing else.
set -euo pipefail

build=$1 tools=$2 wheels=$3 archive=$4
stage=$(mktemp -d "$build/stage-XXXXXX")
trap 'rm -rf "$stage"' EXIT
package=$stage/shape-gpu

"$tools/bin/cmake" --install "$build" --prefix "$package" >/dev/null
mapfile -t programs <"$build/gpu-package-programs.txt"
scripts/copy-runtime.sh "$tools" "$package/lib/shape" "${programs[@]/#/$build/}"
for program in "${programs[@]}"; do
  install -D --strip --strip-program="$tools/bin/x86_64-conda-linux-gnu-strip" "$build/$program" "$package/$program"
  "$tools/bin/cmake" -P <(echo "file(RPATH_SET FILE [[$package/$program]] NEW_RPATH \$ORIGIN/../lib/shape/lib)") >/dev/null
done
find bench -name '*.py' -exec cp --parents --target-directory "$package" {} +
cp scripts/gpu-package/{env.sh,qualify.sh} "$package"

torch=$(sed -n "s/^__version__ = .\(.*\).$/\1/p" "$wheels"/lib/python*/site-packages/torch/version.py)
# shellcheck disable=SC2016 # jq's variables
"$tools/bin/jq" --null-input --arg version "$("$build/bin/shape" --version)" --arg torch "$torch" \
  --arg commit "$(cut -d '"' -f 2 "$build/jobs/commit.hpp")" '{$version, $commit, $torch}' >"$package/package.json"

tar --create --directory "$stage" --owner=0 --group=0 shape-gpu | xz --threads=0 >"$stage/archive"
size=$(stat --format %s "$stage/archive")
((size < 40 << 20)) || { echo "error: the package has $size bytes, but the limit is 40 MiB" >&2 && exit 1; }
mv "$stage/archive" "$archive"
echo "Built $archive ($((size >> 20)) MiB) for PyTorch $torch."
