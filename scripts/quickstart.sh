#!/usr/bin/env bash
# Installs Transloom, trains on the built-in synthetic corpus, and translates two sentences into Chinese.
set -euo pipefail
cd "$(dirname "$0")/.."

echo "Installing into .venv. The first time, this takes a few minutes." >&2
. scripts/install.sh .

transloom fit --config quickstart --run_dir runs/quickstart
sentences=$'I love you.\nBob is a boy, he is smart.'
printf '\n%s\n' "$sentences"
transloom translate runs/quickstart <<<"$sentences"
echo "To use transloom in this shell: . .venv/bin/activate" >&2
