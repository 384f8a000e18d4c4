#!/usr/bin/env bash
# Submit from the checkout, once it is built: sbatch examples/nightly/slurm.sh [--accept]
# To run it every night, see examples/nightly/scrontab.
#SBATCH --job-name=cplab-nightly
#SBATCH --nodes=1
#SBATCH --ntasks-per-node=8
#SBATCH --gpus-per-node=8
#SBATCH --cpus-per-task=8
#SBATCH --exclusive
#SBATCH --time=02:00:00
#SBATCH --dependency=singleton
set -euo pipefail

export CPLAB_CUDA=on
# Some versions of srun do not inherit the job's --cpus-per-task.
scripts/nightly --store "${CPLAB_STORE:-$HOME/cplab-nightly}" \
  --launcher "srun --cpus-per-task=8 --kill-on-bad-exit" --transport nccl "$@" \
  -- --preset evo2-7b --dtype bfloat16 --pass fwd+bwd --cp 1..8 --seq-len 32k
