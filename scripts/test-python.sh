#!/usr/bin/env bash
# Usage: test-python.sh [PYTEST FLAGS]
# Installs the Python package from its source distribution, removes its sources, and tests it from a
# folder outside the checkout. With DYNREDUCE_TEST_FULL=1 it also installs from Git and from a wheel.
# Tests of CuPy and JAX run if $PYTHON has those. If it lacks PyTorch, the Python that
# install-packages.sh has made for that takes its place.
set -euo pipefail
# shellcheck source=scripts/common.sh
source "$(dirname "$0")/common.sh"
offer_help "$@"

python=$(python_for_torch "${PYTHON:-$(project_python)}")
scratch=$(realpath "$(mktemp -d)")
trap 'rm -rf "$scratch"' EXIT
source=$scratch/source
unset PYTHONPATH
export DYNREDUCE_CACHE=${DYNREDUCE_CACHE:-$scratch/kernels.db} CMAKE_BUILD_PARALLEL_LEVEL=$jobs

# Every build then sees the compiler and the relative paths of build/, so ccache compiles a file once.
export TMPDIR=$scratch CCACHE_BASEDIR=$scratch SKBUILD_BUILD_DIR=build CXX=${CXX:-c++}
if has ccache; then export CMAKE_CXX_COMPILER_LAUNCHER=ccache; fi

copy_checkout() {
  mkdir "$source"
  tar -C "$root" --exclude='./build*' --exclude=./.git --exclude=./.venv --exclude='.*_cache' -c . |
    tar -C "$source" -x
  git -C "$source" init --quiet
  git -C "$source" add .
  git -C "$source" -c user.name=test -c user.email=test@example.com -c commit.gpgsign=false \
    commit --quiet --no-verify --message=test
}

# pip_in NAME COMMAND ARGUMENTS... The environment NAME sees the packages of $python, after its own.
pip_in() {
  local environment=$scratch/$1 start=$SECONDS
  if [[ ! -d $environment ]]; then
    "$python" -m venv --without-pip "$environment"
    "$python" -c 'import sys; print(*filter(None, sys.path), sep="\n")' \
      >"$(echo "$environment"/lib/python*/site-packages)/outer.pth"
  fi
  "$environment/bin/python" -m pip --quiet --disable-pip-version-check --no-cache-dir "$2" \
    --no-index --no-deps --no-build-isolation --check-build-dependencies "${@:3}"
  echo "pip ${*:2}: $((SECONDS - start)) s"
}

copy_checkout
cd "$source"
"$python" -m build --sdist --no-isolation --outdir "$scratch" >"$scratch/log" 2>&1 ||
  { cat "$scratch/log" && exit 1; }
cd "$scratch"
mkdir unpacked
tar -C unpacked --strip-components=1 -xf dynreduce-*.tar.gz
(cd unpacked && pip_in folder install --ignore-installed .)
other_ways=()
if [[ -n ${DYNREDUCE_TEST_FULL:-} ]]; then
  other_ways=(git wheel)
  pip_in git install --ignore-installed "git+file://$source"
  pip_in wheel wheel dynreduce-*.tar.gz
  pip_in wheel install --ignore-installed dynreduce-*.whl
fi

mkdir -p clean/tests
mv "$source/tests/python" clean/tests/
mv "$source"/{docs,examples,host} clean/
find "$source" -maxdepth 1 -name README.md -exec mv {} clean/ \;
rm -rf "$source" unpacked
cd clean/tests/python
for environment in "${other_ways[@]}"; do
  "$scratch/$environment/bin/python" -m pytest -q -rs test_installed.py
done
"$scratch/folder/bin/python" -m pytest -q -rs "$@"
