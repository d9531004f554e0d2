#!/usr/bin/env bash
# Runs every stage in one job.
#   sbatch [SBATCH OPTIONS] slurm/all.sh [shape_mpi OPTIONS]
#SBATCH --job-name=shape-all
#SBATCH --output=%x-%j.out
#SBATCH --ntasks=4
#SBATCH --gpus-per-task=1
#SBATCH --cpus-per-task=2
#SBATCH --mem-per-cpu=4000M
#SBATCH --time=24:00:00
#SBATCH --signal=B:USR1@120

# SLURM runs a copy of this script, from which the rest of SHAPE cannot be found.
exec "${SHAPE_HOME:-$SLURM_SUBMIT_DIR}/slurm/launch.sh" --stage all "$@"
