#!/usr/bin/env bash
# flavour.sh [0|1|12|13]: prints which list in deps/ to build with: cpu, cuda12 or cuda13.
set -euo pipefail

ask_driver() { nvidia-smi --query-gpu="$1" --format=csv,noheader 2>/dev/null; }

# People build on login nodes, which have no GPU of their own.
has_gpus() { ask_driver name >/dev/null || [[ $(timeout 5 sinfo -h -o %G 2>/dev/null) == *gpu* ]]; }

# CUDA 13 needs driver 580 and drops the V100. Where the driver is unknown, 12 is the safe choice.
cuda_flavour() {
  local driver
  if driver=$(ask_driver driver_version) && ((${driver%%.*} >= 580)) &&
    ! ask_driver compute_cap | grep -qE '^(6|7\.0)'; then
    echo cuda13
  else
    echo cuda12
  fi
}

case ${1:-auto} in
  0) echo cpu ;;
  1) cuda_flavour ;;
  12 | 13) echo "cuda$1" ;;
  auto) if has_gpus; then cuda_flavour; else echo cpu; fi ;;
esac
