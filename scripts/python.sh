# Source this with $root and $requirements set. It sets $python to an interpreter with the dependencies.
python=
for candidate in "${PYTHON:-python3}" python3.15 python; do
  if "$candidate" -c 'import sys; sys.exit(sys.version_info < (3, 15))' 2>/dev/null; then
    python=$("$candidate" "$root/scripts/environment.py" "$requirements")
    break
  fi
done
if [ -z "$python" ]; then
  echo "error: Python 3.15 or newer is required; install it, or set PYTHON to its path" >&2
  exit 1
fi
# The library looks for data in the checkout's .data. In a read-only checkout the link is skipped.
if [ -d "$root/../shared/data" ] && [ ! -e "$root/.data" ]; then
  ln -sfn ../shared/data "$root/.data" 2>/dev/null || true
fi
