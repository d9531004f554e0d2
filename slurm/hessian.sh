#!/usr/bin/env bash
# Finds each target's Hessian spectra, two for each of hessian.batches; more GPUs than that stay idle.
#   sbatch [SBATCH OPTIONS] slurm/hessian.sh [shape_mpi OPTIONS]
#SBATCH --job-name=shape-hessian
#SBATCH --output=%x-%j.out
#SBATCH --ntasks=4
#SBATCH --gpus-per-task=1
#SBATCH --cpus-per-task=2
#SBATCH --mem-per-cpu=2000M
#SBATCH --time=04:00:00
#SBATCH --signal=B:USR1@120

# SLURM runs a copy of this script, from which the rest of SHAPE cannot be found.
exec "${SHAPE_HOME:-$SLURM_SUBMIT_DIR}/slurm/launch.sh" --stage hessian "$@"
