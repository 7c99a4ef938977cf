# Sourced by the other scripts, from the repository's root: `. scripts/install.sh TARGET [PIP FLAGS]`.
# Makes .venv if there is none, activates it, and installs TARGET at the tested versions.
[ -d .venv ] || "${PYTHON:-python3}" -m venv .venv
if [ -d .venv/bin ]; then . .venv/bin/activate; else . .venv/Scripts/activate; fi
python -m pip install --quiet --disable-pip-version-check --constraint constraints.txt --editable "$@"
