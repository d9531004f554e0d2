#!/usr/bin/env bash
# install.sh BUILD_DIR TOOLS WHEELS FLAVOUR PREFIX: installs SHAPE with its own copy of mpirun and of
# the libraries that it loads from TOOLS and WHEELS, so that PREFIX needs no checkout and can be moved.
set -euo pipefail

build=$1 tools=$2 wheels=$(realpath "$3") flavour=$4
[[ -n ${5:-} ]] || { echo "error: PREFIX is not set; for example: make install PREFIX=~/shape" >&2 && exit 2; }
prefix=$(realpath -m "${5/#\~\//$HOME/}")

# Prints the path of each library in WHEELS that shape_mpi needs.
list_wheel_libraries() {
  local library
  if [[ $flavour == cpu ]]; then
    env -u LD_LIBRARY_PATH ldd "$build/bin/shape_mpi" | sed -n 's|.* => \(/.*\) (0x.*|\1|p' | while read -r library; do
      [[ $(realpath "$library") != "$wheels"/* ]] || echo "$library"
    done
  else
    # LibTorch and cuDNN load many of the CUDA libraries with dlopen, which ldd does not show.
    find "$wheels"/lib/python*/site-packages/{torch,nvidia/*}/lib -maxdepth 1 -name '*.so*' \
      ! -name libtorch_python.so ! -name libgomp.so.1
  fi
}

"$tools/bin/cmake" --install "$build" --prefix "$prefix" >/dev/null
runtime=$prefix/lib/shape
rm -rf "$runtime"
"$(dirname "$0")/copy-runtime.sh" "$tools" "$runtime" "$build"/bin/{shape,shape_mpi}
list_wheel_libraries | xargs --delimiter '\n' cp --dereference --reflink=auto --target-directory "$runtime/lib"

for program in shape shape_mpi; do
  "$tools/bin/cmake" -P <(echo "file(RPATH_SET FILE [[$prefix/bin/$program]] NEW_RPATH \$ORIGIN/../lib/shape/lib)") >/dev/null
done
echo "Installed. To use it: source $prefix/share/shape/env.sh"
