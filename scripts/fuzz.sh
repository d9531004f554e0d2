#!/usr/bin/env bash
# fuzz.sh [SECONDS [TARGET...]]: runs libFuzzer on each target of tests/fuzz, or on those named.
# SHAPE_TOOLS names an environment to use in place of .deps/fuzz.
set -euo pipefail
cd "$(dirname "$0")/.."

seconds=${1:-60} targets=("${@:2}")
build=build/fuzz tools=${SHAPE_TOOLS:-$PWD/.deps/fuzz}
[[ -v SHAPE_TOOLS ]] || scripts/environment.sh "$tools" deps/common.txt deps/fuzz.txt
export PATH=$tools/bin:$PATH CCACHE_BASEDIR=$PWD UBSAN_OPTIONS=print_stacktrace=1

cmake -S . -B "$build" -G Ninja --log-level=WARNING \
  -DCMAKE_PREFIX_PATH="$tools" \
  -DCMAKE_C_COMPILER="$tools/bin/clang" \
  -DCMAKE_CXX_COMPILER="$tools/bin/clang++" \
  -DCMAKE_CXX_COMPILER_LAUNCHER=ccache \
  -DCMAKE_CXX_FLAGS=-fsanitize=fuzzer-no-link \
  -DSHAPE_COMPUTE=OFF -DSHAPE_SANITIZE=ON
cmake --build "$build" --parallel "${JOBS:-$(nproc)}" --target fuzzer

fuzzer=$build/tests/fuzzer status=0
((${#targets[@]} > 0)) || mapfile -t targets < <("$fuzzer")
for target in "${targets[@]}"; do
  folder=$build/targets/$target
  mkdir -p "$folder/corpus"
  # An image at the limit of pixels may take 600 MB.
  if SHAPE_FUZZ_TARGET=$target "$fuzzer" "$folder/corpus" -artifact_prefix="$folder/" \
    -max_total_time="$seconds" -timeout=25 -malloc_limit_mb=1024 -rss_limit_mb=4096 -print_funcs=0 \
    2>"$folder/log"; then
    echo "$target: $(tail -n 1 "$folder/log")"
  else
    echo "$target: FAILED; see $folder/log"
    status=1
  fi
done
exit "$status"
