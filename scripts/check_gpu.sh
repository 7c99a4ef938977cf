#!/usr/bin/env bash
# Checks and times Transloom on this machine's GPU, with the torch that is already installed, and prints one table.
# It uses no network. Usage: scripts/check_gpu.sh [MULTI30K_FOLDER] [--wheels FOLDER] [--tiny]
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
python=${PYTHON:-python3}
if [ -z "${PYTHON:-}" ] && [ -x "$root/.venv/bin/python" ]; then python=$root/.venv/bin/python; fi
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

wheels=
arguments=()
while [ $# -gt 0 ]; do
    if [ "$1" = --wheels ]; then
        wheels=${2:?--wheels needs a folder}
        shift
    else
        arguments+=("$1")
    fi
    shift
done

if [ -n "$wheels" ]; then
    # A throwaway environment, which sees the machine's packages, gets whatever is missing or too old.
    "$python" -m venv --without-pip "$scratch/environment"
    site=$("$scratch/environment/bin/python" -c 'import sysconfig; print(sysconfig.get_path("purelib"))')
    "$python" -c 'import sys; print(*filter(None, sys.path), sep="\n")' >"$site/machine.pth"
    python=$scratch/environment/bin/python
    "$python" -c 'import sys, tomllib; print(*tomllib.load(sys.stdin.buffer)["project"]["dependencies"], sep="\n")' \
        <"$root/pyproject.toml" >"$scratch/requirements.txt"
    "$python" -m pip install --quiet --disable-pip-version-check --no-index --find-links "$wheels" \
        --requirement "$scratch/requirements.txt" >&2
fi

# NVIDIA's containers turn TF32 on, which would blur the comparison with the CPU.
export TORCH_ALLOW_TF32_CUBLAS_OVERRIDE=0
export PYTHONPATH=$root/src${PYTHONPATH:+:$PYTHONPATH} HF_HUB_OFFLINE=1 HF_DATASETS_CACHE=$scratch/cache
"$python" "$root/scripts/benchmarks/check_gpu.py" --scratch "$scratch" ${arguments[@]+"${arguments[@]}"}
