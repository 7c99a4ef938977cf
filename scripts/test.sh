#!/usr/bin/env bash
# Installs Transloom with its development tools, and runs the tests. Arguments go to pytest.
set -euo pipefail
cd "$(dirname "$0")/.."

# Compiling every module of every package would take longer than compiling those that the tests import.
. scripts/install.sh ".[dev]" --no-compile
python -m pytest --quiet --numprocesses auto --maxprocesses 8 --dist worksteal "$@"
