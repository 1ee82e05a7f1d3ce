#!/usr/bin/env bash
# Usage: lint.sh [format] [layers] [shell] [python] [templates] [sources]
# Runs these groups of linters, by default all, on every file that Git does not ignore.
# "sources" is clang-tidy, which builds first in $DYNREDUCE_BUILD_DIR, by default build/.
set -euo pipefail
# shellcheck source=scripts/common.sh
source "$(dirname "$0")/common.sh"
offer_help "$@"
cd "$root"

groups=(format layers shell python templates sources)
for group in "$@"; do
  [[ " ${groups[*]} " == *" $group "* ]] && continue
  echo "${0##*/}: unknown group '$group'; choose from ${groups[*]}" >&2
  exit 2
done
(($#)) || set -- "${groups[@]}"

scripts/install-packages.sh lint
python=$(project_python)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

# files PATTERN... It fails if there are none, so that no linter passes by checking nothing.
files() {
  git ls-files --cached --others --exclude-standard -- "$@" |
    while read -r file; do [[ ! -f $file ]] || echo "$file"; done | grep .
}

# Every check runs, and any that fails makes the script fail.
status=0
check() { "$@" || status=1; }

on_files() {
  local patterns
  read -ra patterns <<<"$1"
  files "${patterns[@]}" | xargs -r -d '\n' "${@:2}"
}

tidy() {
  clang-tidy-22 --quiet "$@" 2>&1 | sed -E '/^[0-9]+ warnings? generated/d'
}

lint_format() {
  check on_files '*.c *.cpp *.h *.hpp *.cu *.hip' clang-format-19 --dry-run --Werror
  check "$python" -m ruff format --quiet --diff .
}

lint_layers() { check "$python" scripts/check_layers.py; }

lint_shell() { check on_files '*.sh .ci/run' shellcheck --external-sources; }

lint_python() {
  check "$python" -m ruff check --quiet .
  check on_files '*.py *.pyi :!tests/ :!python/dynreduce/__init__.py' "$python" -m mypy --no-error-summary
}

# Kernels test for NaN with x != x, change variables in assembly and define their entry in a header.
not_for_kernels=-misc-redundant-expression,-bugprone-infinite-loop,-misc-definitions-in-headers
# Their shared memory is a global with no initialiser.
not_for_kernels+=,-bugprone-dynamic-static-initializers

# tidy_templates PATTERNS COMPILER_FLAGS... checks the headers as one file.
tidy_templates() {
  on_files "$1" printf '#include "%s"\n' >"$scratch/templates.cpp" &&
    tidy --config-file=.clang-tidy --checks="$not_for_kernels" "$scratch/templates.cpp" -- -std=c++20 -I. "${@:2}"
}

lint_templates() {
  local shared='kernel_templates/common kernel_templates/ops kernel_templates/user' kernel
  shared+=' kernel_templates/states'
  local host=(-x c++ -march=x86-64-v4)
  local amd=(-x hip --cuda-device-only --offload-arch=gfx90a -nogpuinc -nogpulib
    -DDR_WAVE_WIDTH=64)
  local nvidia=(-x cuda --cuda-device-only --cuda-gpu-arch=sm_90 -nocudainc -nocudalib
    --cuda-path=/nonexistent -include scripts/nvrtc_builtins.h)
  [[ $(uname -m) == x86_64 ]] || host=(-x c++)
  check tidy_templates "$shared kernel_templates/cpu" "${host[@]}"
  check tidy_templates "$shared kernel_templates/gpu" "${amd[@]}"
  check tidy_templates kernel_templates/platform/nvidia.h "${nvidia[@]}"
  for kernel in host/bench/kernels/*.h; do
    check tidy_templates "$kernel" "${host[@]}"
    check tidy_templates "$kernel" "${amd[@]}" -DFLOOR_RANK=2
  done
}

# Since release 22 the checks skip system headers, which would take three quarters of the time.
# In a unity build each file to check includes many sources, so the headers are parsed far less.
lint_sources() {
  configure "$build" >/dev/null
  compile "$build" >"$scratch/build.log" || { cat "$scratch/build.log" && return 1; }
  export -f tidy
  sed -n 's/^ *"file": "\(.*\)",\?$/\1/p' "$build/compile_commands.json" | sort -u >"$scratch/units"
  # shellcheck disable=SC2016
  check xargs -a "$scratch/units" -d '\n' -n 1 -P "$jobs" bash -o pipefail -c \
    'tidy --config-file=.clang-tidy -p "$0" --extra-arg=-w "$1"' "$build"
  check tidy_python_extension
}

# Only pip builds the extension, so it is not among the build's commands.
tidy_python_extension() {
  on_files 'python/*.cpp' printf '#include "%s"\n' >"$scratch/extension.cpp" &&
    tidy --config-file=.clang-tidy "$scratch/extension.cpp" -- -std=c++20 -I. -Iinclude -Isrc \
      '-DDYNREDUCE_VERSION=""' -isystem "$("$python" -m nanobind --include_dir)" \
      -isystem "$("$python" -c 'import sysconfig; print(sysconfig.get_path("include"))')"
}

for group in "$@"; do
  start=$SECONDS
  "lint_$group"
  echo "Linted $group in $((SECONDS - start)) s"
done
((status == 0)) || { echo "${0##*/}: the linters found faults" >&2 && exit 1; }
