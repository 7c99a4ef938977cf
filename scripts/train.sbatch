#!/usr/bin/env bash
# Trains under SLURM, and goes back into the queue whenever its time is nearly up. The arguments are those of fit:
#   sbatch scripts/train.sbatch --config multi30k
# Flags before the script's name override the lines below. Give a task for each GPU:
#   sbatch --nodes 2 --gpus-per-node 4 --ntasks-per-node 4 scripts/train.sbatch --config multi30k
#SBATCH --job-name=transloom
#SBATCH --nodes=1
#SBATCH --ntasks-per-node=1
#SBATCH --cpus-per-task=1
#SBATCH --time=04:00:00
#SBATCH --requeue
#SBATCH --signal=B:USR1@120
#SBATCH --open-mode=append

# A job that is requeued keeps its number, and so its folder. Its tasks get SIGTERM, at which the run saves.
trap 'scontrol requeue "$SLURM_JOB_ID"; wait' USR1
export OMP_NUM_THREADS=$SLURM_CPUS_PER_TASK
srun --cpus-per-task "$SLURM_CPUS_PER_TASK" transloom fit --run_dir "runs/slurm-$SLURM_JOB_ID" "$@" &
wait $!  # bash runs a trap only while it waits in this way
