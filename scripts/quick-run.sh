#!/usr/bin/env bash
# What `make run` does once SHAPE is built: every stage, small, on the embedded images or on $DATA.
set -euo pipefail

arguments=(--stage all --config configs/quick.toml)
run=results/quick
if [[ -n ${DATA:-} ]]; then
  arguments+=(--set "data.path=$DATA")
  echo "This small study crops to a square of 16 pixels and mirrors at random; see docs/data.md."
  run+=-$(basename "$DATA")
fi
run=${RUN:-$run}

# Both ranks are on this machine, so Open MPI need not look for a network.
export OMPI_MCA_pml=ob1 OMPI_MCA_btl=self,sm
mpirun -n 2 --oversubscribe --bind-to none shape_mpi "${arguments[@]}" --run "$run"

echo
shape status "$run"
echo
shape results "$run"
echo
report=$(shape report "$run")
echo "The report, with the verdict, figures and samples: $report"
