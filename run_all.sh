#!/usr/bin/env bash
# Regenerate results/ and figures/. Options are those of `repro run`, such as --quick.
set -euo pipefail
root=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
requirements=requirements.txt
source "$root/scripts/python.sh"
exec "$python" -P -m repro run all "$@"
