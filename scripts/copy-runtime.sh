#!/usr/bin/env bash
# copy-runtime.sh TOOLS DESTINATION PROGRAM...: copies from the environment TOOLS the libraries that
# each PROGRAM loads, mpirun, Open MPI's plugins and data files, and the CA certificates, into
# DESTINATION/{lib,bin,etc,share,ssl}. cmake/installed-env.sh has the variables that the copy needs.
set -euo pipefail

(($# >= 3)) || { echo "usage: copy-runtime.sh TOOLS DESTINATION PROGRAM..." >&2 && exit 2; }
tools=$(realpath "$1") destination=$(realpath -m "$2")
shift 2

# list_libraries FILE...: prints the path, relative to TOOLS, of each library there that a FILE loads.
list_libraries() {
  local library directory
  env -u LD_LIBRARY_PATH ldd "$@" | sed -n 's|.* => \(/.*\) (0x.*|\1|p' | sort -u | while read -r library; do
    directory=$(realpath --relative-base="$tools" "${library%/*}")
    [[ $directory == /* ]] || echo "$directory/${library##*/}"
  done
}

program_libraries=$(list_libraries "$@")
cd "$tools"
# SHAPE passes only host memory to MPI, so the CUDA plugins of Open MPI and UCX are left out, and so
# is UCC, which Open MPI does not select by default. The rest serve shared memory and RDMA networks.
executables=(bin/{mpirun,prte,prted} lib/pmix/*.so lib/ucx/libuct_{cma,ib,ib_efa,ib_mlx5,rdmacm}.so.0)
mpi_libraries=$(list_libraries "${executables[@]/#/$tools/}")
mapfile -t binaries < <(printf '%s\n' "${executables[@]}" "$program_libraries" "$mpi_libraries" | grep . | sort -u)

mkdir -p "$destination"
cp --dereference --parents --remove-destination --target-directory "$destination" "${binaries[@]}"
cp --archive --parents --target-directory "$destination" bin/prterun ssl/cacert.pem \
  etc/{openmpi,pmix,prte}-mca-params.conf etc/{prte.conf,prte-default-hostfile,ucx} share/{openmpi,pmix,prte}
bin/x86_64-conda-linux-gnu-strip --strip-unneeded "${binaries[@]/#/$destination/}"
