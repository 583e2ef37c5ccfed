#!/usr/bin/env bash
# The rules allow no analysis before the clock starts, so this only makes sure that relucert runs.
set -euo pipefail

if [[ $# -ne 4 || $1 != v1 ]]; then
    echo "usage: $0 v1 CATEGORY ONNX VNNLIB" >&2
    exit 2
fi
PATH=$(dirname "$(realpath "$0")")/.venv/bin:$PATH
relucert --version
