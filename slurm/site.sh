# shellcheck shell=bash disable=SC2034
# Your cluster's details. Edit this file, or put the lines that differ in one that SHAPE_SITE names.

# For every job.
modules=()    # to load, as in (cuda/12.9 openmpi)
launcher=auto # srun (with PMIx) or mpirun; auto takes srun if a trial step with PMIx succeeds

# For the jobs that pipeline.sh submits.
account=
partition=
ranks=4         # for each job, with a GPU each
gpus_per_node=4 # 0 on a cluster without GPUs
cpus_per_rank=2
memory_per_cpu=4000M
time_limit=24:00:00 # a job that needs longer is requeued
sbatch_options=()   # as in (--qos=long --constraint=h100)
