#!/usr/bin/env bash
# Usage: test-wheel.sh [WHEEL]
# Installs the wheel into a new environment, and tests it with no compiler on the PATH. By default it
# builds one with few kernels, from this machine's toolchain, and runs some of the Python tests.
# With DYNREDUCE_TEST_FULL=1 it takes conda-forge's toolchain, and runs all that need no compiler.
set -euo pipefail
# shellcheck source=scripts/common.sh
source "$(dirname "$0")/common.sh"
offer_help "$@"

PYTHON=$(python_for_torch "${PYTHON:-$(project_python)}")
export PYTHON
if ! "$PYTHON" -c 'import sys; sys.exit(sys.version_info < (3, 12))'; then
  echo "Skipped: the wheel needs Python 3.12 or later, and $PYTHON is older"
  exit 0
fi
scratch=$(realpath "$(mktemp -d)")
trap 'rm -rf "$scratch"' EXIT
unset PYTHONPATH DYNREDUCE_SYSTEM_CACHE DYNREDUCE_CXX

flags=(--ops sum --dtypes f32 --output "$scratch")
tests=(python)
if [[ -z ${DYNREDUCE_TEST_FULL:-} ]]; then
  flags+=(--own-toolchain)
  tests=(python/test_{installed,against_numpy,transforms}.py)
fi
if (($# == 0)); then
  "$root/scripts/wheel.sh" "${flags[@]}" >"$scratch/log" 2>&1 || { cat "$scratch/log" && exit 1; }
  tail -n 1 "$scratch/log"
fi

# It sees the packages of $PYTHON, after its own.
environment=$scratch/environment
"$PYTHON" -m venv --without-pip "$environment"
"$PYTHON" -c 'import sys; print(*filter(None, sys.path), sep="\n")' \
  >"$(echo "$environment"/lib/python*/site-packages)/outer.pth"
"$environment/bin/python" -m pip --quiet --disable-pip-version-check install --no-index --no-deps \
  --ignore-installed "${1:-$(echo "$scratch"/*.whl)}"

mkdir "$scratch/bin"
find /usr/bin/ -mindepth 1 -maxdepth 1 ! -name '*++*' ! -name '*cc' ! -name '*gcc*' ! -name 'clang*' \
  -exec ln -s -t "$scratch/bin" {} +

cd "$root/tests"
export DYNREDUCE_TEST_PATH=$PATH
PATH=$environment/bin:$scratch/bin DYNREDUCE_CACHE=$scratch/kernels.db \
  python -m pytest -q -p no:cacheprovider wheel "${tests[@]}"
