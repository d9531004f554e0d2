#!/usr/bin/env bash
# configure.sh BUILD_DIR TOOLS FLAVOUR [WHEELS]: configures a build, unless it is up to date.
# FLAVOUR is login, sanitize, cpu or cuda*. WHEELS is the virtual environment that has PyTorch.
set -euo pipefail

build=$1 tools=$2 flavour=$3 wheels=${4:-}
options=(-DCMAKE_PREFIX_PATH="$tools")
if [[ -n $wheels ]]; then
  torch=$(echo "$wheels"/lib/python*/site-packages/torch)
  options=(-DCMAKE_PREFIX_PATH="$tools;$torch")
fi
case $flavour in
  login) options+=(-DSHAPE_COMPUTE=OFF -DSHAPE_TESTS=OFF) ;;
  sanitize) options+=(-DSHAPE_COMPUTE=OFF -DSHAPE_SANITIZE=ON) ;;
  cpu) options+=(-DSHAPE_CUDA=OFF) ;;
  cuda*)
    # The nvcc of the wheel's own CUDA release, with the newest host compiler that it accepts.
    cuda_version=$(sed -n "s/^cuda.* = '\(.*\)'$/\1/p" "$torch/version.py")
    nvcc=$(dirname "$tools")/nvcc-$cuda_version
    printf 'cuda-nvcc\ncuda-version=%s\n' "$cuda_version" | scripts/environment.sh "$nvcc" /dev/stdin
    options+=(
      -DCMAKE_CUDA_COMPILER="$nvcc/bin/nvcc"
      -DCMAKE_CUDA_HOST_COMPILER="$nvcc/bin/x86_64-conda-linux-gnu-g++"
    )
    # CUDA 12 is for older clusters, and is the last to support the V100.
    [[ $cuda_version != 12.* ]] || options+=(-DTORCH_CUDA_ARCH_LIST="${TORCH_CUDA_ARCH_LIST:-7.0;8.0;9.0+PTX}")
    ;;
esac

expected=$(echo "${options[*]}" && cat "$tools/.packages" "$0")
[[ $(cat "$build/.configured" 2>/dev/null) == "$expected" ]] && exit

# The linker flags give the environment's libraries precedence over the machine's.
env -u CUDA_HOME -u CUDA_PATH cmake --fresh -S . -B "$build" -G Ninja --log-level=WARNING \
  -DCMAKE_C_COMPILER="$tools/bin/gcc" \
  -DCMAKE_CXX_COMPILER="$tools/bin/g++" \
  -DCMAKE_CXX_COMPILER_LAUNCHER="$tools/bin/ccache" \
  -DCMAKE_EXE_LINKER_FLAGS="-L$tools/lib -Wl,-rpath,$tools/lib" \
  -DSHAPE_WERROR=ON \
  "${options[@]}"
echo "$expected" >"$build/.configured"
