# shellcheck shell=bash
# What the scripts that install, build and check have in common. They source it.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
build=$(realpath -m "${DYNREDUCE_BUILD_DIR:-$root/build}")
export DYNREDUCE_BUILD_DIR=$build
# With relative paths in ccache's keys, the builds of test-python.sh reuse this one's work.
export CCACHE_BASEDIR=$root
torch_prefix=$build-torch
jobs=${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc)}

has() { command -v "$1" >/dev/null; }

# With -h or --help, prints the comment that follows the script's first line.
offer_help() {
  [[ ${1:-} == -h || ${1:-} == --help ]] || return 0
  sed -n '2,/^[^#]/s/^# \?//p' "$0"
  exit 0
}

# install-packages.sh makes a .venv unless python3 already has everything.
project_python() {
  if [[ -x $root/.venv/bin/python ]]; then echo "$root/.venv/bin/python"; else command -v python3; fi
}

has_torch() {
  "$1" -c 'import importlib.util as u, sys; sys.exit(not u.find_spec("torch"))' 2>/dev/null
}

# python_for_torch PYTHON: that one, unless it lacks PyTorch and install-packages.sh has made another.
python_for_torch() {
  local other=$torch_prefix/bin/python
  if ! has_torch "$1" && has_torch "$other"; then echo "$other"; else echo "$1"; fi
}

# configure FOLDER [CMAKE FLAGS]. A folder that exists keeps its generator and its settings.
configure() {
  local folder=$1 flags=() python
  shift
  if [[ ! -f $folder/CMakeCache.txt ]]; then
    flags+=(-DCMAKE_UNITY_BUILD=ON -DCMAKE_UNITY_BUILD_BATCH_SIZE=16)
    if has ninja; then flags+=(-G Ninja); fi
    if has ccache; then flags+=(-DCMAKE_CXX_COMPILER_LAUNCHER=ccache); fi
  fi
  if python=$(project_python); then flags+=("-DPython3_EXECUTABLE=$python"); fi
  cmake -S "$root" -B "$folder" --log-level=NOTICE "${flags[@]}" "$@"
}

# compile FOLDER [CMAKE FLAGS]
compile() { cmake --build "$1" --parallel "$jobs" "${@:2}"; }

# run_tests FOLDER [CTEST FLAGS]. The summary takes the place of CTest's list of skipped tests.
run_tests() {
  local -
  set -o pipefail
  local report whole_output=$((1 << 24)) seconds=1500 status=0
  [[ -z ${DYNREDUCE_TEST_FULL:-} ]] || seconds=7200
  report=$(realpath -m "$1/Testing/report.xml")
  rm -f "$report"
  ctest --test-dir "$1" --parallel "$jobs" --output-on-failure --no-tests=error --timeout $seconds \
    --output-junit "$report" --test-output-size-passed $whole_output \
    --test-output-size-failed $whole_output "${@:2}" |
    sed -u '/^The following tests did not run:$/d; /^\t *[0-9]* - .* (Skipped)$/d' || status=$?
  if [[ -f $report ]]; then "$(project_python)" "$root/scripts/test-summary.py" "$report"; fi
  return $status
}
