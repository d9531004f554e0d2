#!/usr/bin/env bash
# Draws sample.count images from each target, with the images shared between the GPUs.
#   sbatch [SBATCH OPTIONS] slurm/sample.sh [shape_mpi OPTIONS]
#SBATCH --job-name=shape-sample
#SBATCH --output=%x-%j.out
#SBATCH --ntasks=4
#SBATCH --gpus-per-task=1
#SBATCH --cpus-per-task=2
#SBATCH --mem-per-cpu=2000M
#SBATCH --time=08:00:00
#SBATCH --signal=B:USR1@120

# SLURM runs a copy of this script, from which the rest of SHAPE cannot be found.
exec "${SHAPE_HOME:-$SLURM_SUBMIT_DIR}/slurm/launch.sh" --stage sample "$@"
