#!/usr/bin/env bash
# Searches for a schedule. A round has search.batch candidates, so more GPUs than that stay idle.
#   sbatch [SBATCH OPTIONS] slurm/search.sh [shape_mpi OPTIONS]
#SBATCH --job-name=shape-search
#SBATCH --output=%x-%j.out
#SBATCH --ntasks=4
#SBATCH --gpus-per-task=1
#SBATCH --cpus-per-task=2
#SBATCH --mem-per-cpu=2000M
#SBATCH --time=08:00:00
#SBATCH --requeue
#SBATCH --open-mode=append

# SLURM runs a copy of this script, but knows where the original is.
for delay_seconds in 1 2 4 8 15 30 0; do
  original=$(squeue --noheader --jobs "$SLURM_JOB_ID" --format %o) && break
  sleep "$delay_seconds"
done
home=${SHAPE_HOME:-${original%%/slurm/search.sh*}}
[[ -d $home ]] || home=$SLURM_SUBMIT_DIR
SHAPE_HOME=$home exec "$home/slurm/launch.sh" --stage search "$@"
