#!/usr/bin/env bash
# install-slurm.sh PREFIX: unpacks Debian 13's SLURM 24.11 and the libraries that it needs into PREFIX,
# unless they are there already. It uses the machine's Debian mirror, and installs no system package.
set -euo pipefail

suite=trixie
packages=(slurmctld slurmd slurm-client slurm-wlm-basic-plugins libpmix2t64 patchelf)

prefix=$(realpath -m "$1")
# The programs embed the absolute path of PREFIX.
stamp=$(echo "$prefix" && cksum <"$0")
[[ $(cat "$prefix/.installed" 2>/dev/null) == "$stamp" ]] && exit

# shellcheck disable=SC2016 # apt-get expands the field
mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' 'Identifier: Packages' | sed -n 1p)
if [[ -z $mirror ]]; then
  echo "error: apt lists no Debian mirror; run 'apt-get update' on Debian first" >&2
  exit 1
fi

echo "Installing SLURM from Debian $suite into $prefix"
apt_directory=$(mktemp -d)
trap 'rm -rf "$apt_directory"' EXIT
mkdir -p "$apt_directory"/{lists,archives}/partial
echo "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $mirror $suite main" \
  >"$apt_directory/sources.list"
# With an empty dpkg status file, apt downloads every dependency, including the C library.
touch "$apt_directory/status"
run_apt() {
  apt-get --quiet --quiet -o APT::Sandbox::User="$(id -un)" -o Acquire::Retries=3 \
    -o Dir::Etc::SourceList="$apt_directory/sources.list" -o Dir::Etc::SourceParts=- \
    -o Dir::State="$apt_directory" -o Dir::State::Status="$apt_directory/status" \
    -o Dir::Cache="$apt_directory" "$@"
}
run_apt update --error-on=any
run_apt install --yes --download-only --no-install-recommends "${packages[@]}"

rm -rf "$prefix"
mkdir -p "$prefix"
for archive in "$apt_directory"/archives/*.deb; do dpkg-deb --extract "$archive" "$prefix"; done

# Debian 13's programs need its C library, so they get its dynamic loader. The DT_RPATH of a program
# also applies to the plugins that it loads, provided that those have no DT_RUNPATH.
libraries=$prefix/usr/lib/$(uname -m)-linux-gnu
loader=$(echo "$libraries"/ld-linux-*.so.?)
run_patchelf() { "$loader" --library-path "$libraries" "$prefix/usr/bin/patchelf" "$@"; }
mkdir -p "$prefix/slurm/bin"
for program in bin/{sbatch,scancel,scontrol,sinfo,squeue,srun} sbin/slurm{ctld,d,stepd}-wlm; do
  run_patchelf --set-interpreter "$loader" --force-rpath --set-rpath "$libraries/slurm-wlm:$libraries" \
    --output "$prefix/slurm/bin/$(basename "$program" -wlm)" "$prefix/usr/$program"
done
chmod +x "$prefix"/slurm/bin/*
find "$libraries"/{slurm-wlm,pmix2/lib} -type f -name '*.so*' -print0 |
  while IFS= read -rd '' library; do run_patchelf --remove-rpath "$library"; done
echo "$stamp" >"$prefix/.installed"
