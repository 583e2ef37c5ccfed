#!/usr/bin/env bash
# Decides one instance and writes the competition's result file.
set -euo pipefail

if [[ $# -ne 6 || $1 != v1 ]]; then
    echo "usage: $0 v1 CATEGORY ONNX VNNLIB RESULT SECONDS" >&2
    exit 2
fi
PATH=$(dirname "$(realpath "$0")")/.venv/bin:$PATH
echo error >"$5"
status=0
relucert verify --result="$5" --timeout="$6" -- "$3" "$4" || status=$?
# 1 is sat and 3 is unknown. The competition takes any status but 0 for a crash.
[[ $status -eq 1 || $status -eq 3 ]] || exit "$status"
