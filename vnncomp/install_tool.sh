#!/usr/bin/env bash
# Installs relucert beside this script. PYTHON names a Python of version 3.11 or later.
set -euo pipefail

if [[ $# -ne 1 || $1 != v1 ]]; then
    echo "usage: $0 v1" >&2
    exit 2
fi
here=$(dirname "$(realpath "$0")")
"${PYTHON:-python3}" -m venv "$here/.venv"
"$here/.venv/bin/python" -m pip install "$here/.."
