#!/usr/bin/env bash
# Installs Transloom with its development tools, and runs the tests. Arguments go to pytest.
# `scripts/test.sh quick` runs only the tests that train no model and start no process, and installs only if it must.
set -euo pipefail
cd "$(dirname "$0")/.."

# Many tests start a process, and without stored bytecode each would compile torch and transformers anew.
unset PYTHONDONTWRITEBYTECODE

tier=()
if [ "${1:-}" = quick ]; then
    shift
    tier=(-m "not slow")
fi
if [ ${#tier[@]} -gt 0 ] && [ -x .venv/bin/pytest ]; then
    . .venv/bin/activate
else
    # Compiling every module of every package would take longer than compiling those that the tests import.
    . scripts/install.sh ".[dev]" --no-compile
fi
python -m pytest --quiet --numprocesses auto --maxprocesses 8 --dist worksteal ${tier[@]+"${tier[@]}"} "$@"
