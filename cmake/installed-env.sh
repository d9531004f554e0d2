# shellcheck shell=bash
# Source this in bash or zsh to put shape, shape_mpi and the matching mpirun on PATH.
shape_prefix=$(cd "$(dirname "${BASH_SOURCE[0]:-$0}")/../.." && pwd)
export PATH=$shape_prefix/bin:$PATH

# The libraries that `make install` brings along were built for another folder.
if [[ -d $shape_prefix/lib/shape ]]; then
  export OPAL_PREFIX=$shape_prefix/lib/shape
  export PMIX_PREFIX=$OPAL_PREFIX PRTE_PREFIX=$OPAL_PREFIX PATH=$OPAL_PREFIX/bin:$PATH
  export SHAPE_CA_BUNDLE=$OPAL_PREFIX/ssl/cacert.pem
fi

# In a container one is usually root, which Open MPI refuses unless told twice.
if [[ $(id -u) == 0 ]]; then
  export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1
fi
# shellcheck source=/dev/null
if [[ -n ${BASH_VERSION:-} && $- == *i* ]]; then source "$shape_prefix/share/shape/completion.sh"; fi
unset shape_prefix
