# shellcheck shell=bash
# Source this in bash to put shape, shape_mpi and mpirun on PATH. They load LibTorch from the
# PyTorch wheel of python3, or of the interpreter that PYTHON names.
shape_load_package() {
  local package python=${PYTHON:-python3} torch expected actual
  package=$(dirname "$(realpath "${BASH_SOURCE[0]}")")
  expected=$(sed -n 's/.*"torch": "\(.*\)".*/\1/p' "$package/package.json")
  torch=$("$python" -c 'import importlib.util as u; print(*u.find_spec("torch").submodule_search_locations)' 2>/dev/null) || {
    echo "error: this package needs PyTorch $expected, but $python cannot be run or has no PyTorch. Set PYTHON to an interpreter that has it" >&2
    return 2
  }
  actual=$(sed -n "s/^__version__ = .\(.*\).$/\1/p" "$torch/version.py")
  if [[ $actual != "$expected" ]]; then
    local advice="Set PYTHON to an interpreter that has the wheel from PyPI"
    [[ ${actual%+*} == "${expected%+*}" ]] || advice+=", or build with: make gpu-package TORCH=${actual%+*}"
    echo "error: this package was built for PyTorch $expected, but $python has PyTorch $actual. $advice" >&2
    return 2
  fi

  local directory
  for directory in "${torch%/torch}"/nvidia/*/lib "$torch/lib"; do
    [[ :${LD_LIBRARY_PATH:-}: == *":$directory:"* ]] || export LD_LIBRARY_PATH=$directory${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}
  done
  # shellcheck source=/dev/null
  source "$package/share/shape/env.sh"
}
shape_load_package
