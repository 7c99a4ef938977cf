#!/usr/bin/env bash
# Installs the last commit outside the checkout, from a wheel and from a git URL, then trains and translates with each.
# The dependencies are borrowed from .venv, so run scripts/test.sh first.
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
python=$root/.venv/bin/python
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"
export HF_DATASETS_CACHE=$scratch/cache

"$python" -m pip wheel --quiet --disable-pip-version-check --no-deps --wheel-dir dist "$root"
for origin in dist/*.whl "git+file://$root"; do
    rm -rf environment run
    "$python" -m venv environment
    environment/bin/pip install --quiet --disable-pip-version-check --no-deps "$origin"
    site='import sysconfig; print(sysconfig.get_path("purelib"))'
    "$python" -c "$site" >"$(environment/bin/python -c "$site")/dependencies.pth"

    environment/bin/transloom fit --config quickstart --run_dir run --trainer.max_steps 5 --model.beam_size 1 >/dev/null
    [ "$(printf 'I love you.\n\nBob is a boy.\n' | environment/bin/transloom translate run | wc -l)" -eq 3 ]
    echo "Works when installed from $origin"
done
