#!/usr/bin/env bash
# Checks the exports under earlier versions of transformers, which it downloads. Run scripts/test.sh first.
# With `lowest`, it runs the tests with the lowest version of each dependency instead. That downloads several GB.
set -euo pipefail
cd "$(dirname "$0")/.."
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
.venv/bin/pip install --quiet --disable-pip-version-check --target "$scratch/uv" uv
uv=$scratch/uv/bin/uv

if [ "${1:-}" = lowest ]; then
    shift
    "$uv" venv --quiet --python .venv/bin/python "$scratch/lowest"
    "$uv" pip install --quiet --python "$scratch/lowest" --no-build --resolution lowest-direct \
        --requirement pyproject.toml --extra dev
    "$uv" pip install --quiet --python "$scratch/lowest" --no-deps --editable .
    "$scratch/lowest/bin/python" -m pytest --quiet --numprocesses auto "$@"
else
    for version in 4.57.1 5.0.0; do
        "$uv" pip install --quiet --python .venv/bin/python --target "$scratch/transformers/$version" "transformers==$version"
    done
    TRANSLOOM_TEST_TRANSFORMERS=$scratch/transformers .venv/bin/python -m pytest --quiet tests/storage/test_other_versions.py
fi
