#!/usr/bin/env bash
# Installs Transloom with its development tools, and runs the tests. Arguments go to pytest.
set -euo pipefail
cd "$(dirname "$0")/.."

. scripts/install.sh ".[dev]"
python -m pytest --quiet --numprocesses auto --maxprocesses 8 --dist worksteal "$@"
