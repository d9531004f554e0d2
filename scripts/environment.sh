#!/usr/bin/env bash
# environment.sh DIR LIST...: makes DIR a conda-forge environment with the listed packages,
# unless it is one already.
set -euo pipefail

prefix=$(realpath -m "$1")
shift
packages=$(grep -hv '^#' "$@")
[[ $(cat "$prefix/.packages" 2>/dev/null) == "$packages" ]] && exit

fetch_micromamba() {
  local file=$1 release=https://github.com/mamba-org/micromamba-releases/releases/download/2.9.0-0
  local checksum=366cd9cd8be14df1ab8ed50352a82111082a36686b2d389fdb79a92c3fafb3e3
  mkdir -p "$(dirname "$file")"
  curl --fail --location --silent --show-error --output "$file.new" "$release/micromamba-linux-64"
  sha256sum --check --quiet <<<"$checksum  $file.new"
  chmod +x "$file.new"
  mv "$file.new" "$file"
}

if ! installer=$(command -v micromamba || command -v mamba || command -v conda); then
  installer=$(dirname "$prefix")/micromamba
  export MAMBA_ROOT_PREFIX=$installer-cache
  [[ -x $installer ]] || fetch_micromamba "$installer"
fi

# The solver checks the driver's CUDA version, and a login node has no driver.
CONDA_OVERRIDE_CUDA=$(sed -n 's/^cuda-version=//p' <<<"$packages")
export CONDA_OVERRIDE_CUDA

echo "Installing the dependencies into $prefix"
mapfile -t specs <<<"$packages"
rm -rf "$prefix"
"$installer" create --quiet --yes --prefix "$prefix" --override-channels --channel conda-forge \
  "${specs[@]}"
echo "$packages" >"$prefix/.packages"
