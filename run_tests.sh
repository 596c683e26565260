#!/usr/bin/env bash
# Lint, type-check and test. Options go to pytest.
set -euo pipefail
root=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
requirements=requirements-dev.txt
source "$root/scripts/python.sh"
cd "$root"
PATH=$(dirname "$python"):$PATH
ruff check .
ruff format --check .
mypy
lint-imports --no-cache --no-logo
# The two plugins' notices are about MkDocs 2, which the pins rule out.
NO_MKDOCS_2_WARNING=1 DISABLE_MKDOCS_2_WARNING=true mkdocs build --strict
OPENBLAS_NUM_THREADS=1 exec "$python" -m pytest -q -n 2 "$@"
