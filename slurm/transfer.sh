#!/usr/bin/env bash
# Trains and measures transfer.candidates of the search's trials at target size.
#   sbatch [SBATCH OPTIONS] slurm/transfer.sh [shape_mpi OPTIONS]
#SBATCH --job-name=shape-transfer
#SBATCH --output=%x-%j.out
#SBATCH --ntasks=4
#SBATCH --gpus-per-task=1
#SBATCH --cpus-per-task=2
#SBATCH --mem-per-cpu=4000M
#SBATCH --time=24:00:00
#SBATCH --requeue
#SBATCH --open-mode=append

# SLURM runs a copy of this script, but knows where the original is.
for delay_seconds in 1 2 4 8 15 30 0; do
  original=$(squeue --noheader --jobs "$SLURM_JOB_ID" --format %o) && break
  sleep "$delay_seconds"
done
home=${SHAPE_HOME:-${original%%/slurm/transfer.sh*}}
[[ -d $home ]] || home=$SLURM_SUBMIT_DIR
SHAPE_HOME=$home exec "$home/slurm/launch.sh" --stage transfer "$@"
