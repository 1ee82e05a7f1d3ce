#!/usr/bin/env bash
# Usage: wheel.sh [--targets A,B] [--dtypes T,U] [--ops OP,OP] [--own-toolchain] [--output FOLDER]
# Builds the manylinux wheel for Python 3.12 and later, with compiled kernels inside, into dist/.
#   --targets        By default x86-64-v3, x86-64-v4, sm_80, sm_90, gfx90a and gfx942, where their
#                    compilers are present. CUDA_PATH and ROCM_PATH choose among those.
#   --dtypes         By default f32, f16 and bf16, and for the CPU also f64.
#   --ops            Only these, in place of all that wheel-kernels.sh names.
#   --own-toolchain  Uses this machine's compiler, libraries and $PYTHON, as it does without
#                    micromamba. The wheel then needs a glibc about as new as this machine's.
#                    By default they come from conda-forge, and glibc 2.28 is enough.
# The default wheel takes hours of processor time. A run that was stopped goes on where it was.
set -euo pipefail
# shellcheck source=scripts/common.sh
source "$(dirname "$0")/common.sh"
offer_help "$@"

say() { echo "${0##*/}: $*" >&2; }
refuse() { say "$@" && exit 2; }

targets='' dtypes='' ops='' output=$root/dist own_toolchain=false
while (($#)); do
  [[ $1 != --*=* ]] || set -- "${1%%=*}" "${1#*=}" "${@:2}"
  case $1 in
    --targets | --dtypes | --ops | --output)
      [[ -n ${2:-} ]] || refuse "$1 needs a value"
      printf -v "${1#--}" %s "$2"
      shift
      ;;
    --own-toolchain) own_toolchain=true ;;
    *) refuse "unknown flag '$1'; choose --targets, --dtypes, --ops, --own-toolchain or --output" ;;
  esac
  shift
done
has micromamba || own_toolchain=true
machine=$(uname -m)
work=$build-wheel
mkdir -p "$work"

use_conda_toolchain() {
  local platform=linux-${machine/x86_64/64}
  tools=$work/conda platform_flags=(--plat "manylinux_2_28_$machine" --only-plat)
  # SQLite's other builds need ICU, which is larger than all our code.
  [[ -e $tools/bin/pip ]] || micromamba create --quiet --yes --no-pyc --prefix "$tools" \
    --channel conda-forge python=3.12 pip "gxx_$platform=12" "sysroot_$platform=2.28" \
    'libsqlite=3.54.1=*_100' zstd fmt=11 cli11 nlohmann_json
  # Otherwise each kernel would tell the loader to search this folder on the user's machine.
  sed -i 's/%{!static:-rpath [^}]*}//' "$tools"/lib/gcc/*/*/specs
  export CC=$tools/bin/$machine-conda-linux-gnu-gcc CXX=$tools/bin/$machine-conda-linux-gnu-g++
  # The C++ library of glibc 2.28's systems is too old for C++20, and for conda-forge's libfmt.
  export CXXFLAGS=-DFMT_HEADER_ONLY LDFLAGS="-static-libstdc++ -Wl,--as-needed"
  export CMAKE_PREFIX_PATH=$tools DYNREDUCE_CXX=$CXX
}

use_own_toolchain() {
  local python=${PYTHON:-python3}
  tools=$work/venv platform_flags=()
  "$python" -c 'import sys; sys.exit(sys.version_info < (3, 12))' ||
    refuse "the stable ABI needs Python 3.12 or later; name one in PYTHON, or install micromamba"
  "$root/scripts/install-packages.sh"
  [[ -e $tools/bin/pip ]] || "$python" -m venv --system-site-packages "$tools"
  export CXX=${CXX:-c++}
}

python_tool() { PATH=$tools/bin:$PATH "$tools/bin/python" -m "$@"; }

# Leaves it unpacked in $contents, with the libraries that it needs beside it.
build_package() {
  local pip=(pip --quiet --disable-pip-version-check)
  PIP_ROOT_USER_ACTION=ignore python_tool "${pip[@]}" install --no-compile \
    -r "$root/scripts/requirements-wheel.txt"
  if has ccache; then export CMAKE_CXX_COMPILER_LAUNCHER=ccache; fi
  # A folder beside build/ has the same relative paths, so ccache can reuse that one's work.
  CMAKE_BUILD_PARALLEL_LEVEL=$jobs SKBUILD_BUILD_DIR=$work-${tools##*/} \
    python_tool "${pip[@]}" wheel --no-deps --no-build-isolation --wheel-dir "$stage/plain" "$root"
  LD_LIBRARY_PATH=$tools/lib python_tool auditwheel repair "${platform_flags[@]}" \
    --wheel-dir "$stage/repaired" "$stage"/plain/*.whl
  python_tool wheel unpack --dest "$stage/unpacked" "$stage"/repaired/*.whl >/dev/null
  contents=$(echo "$stage"/unpacked/*)
  program=$contents/dynreduce/bin/dynreduce-cache
}

backend_of() { case $1 in gfx*) echo hip ;; sm_*) echo cuda ;; *) echo cpu ;; esac }

# Prints the targets, and leaves out a default one for which a first kernel does not compile.
usable_targets() {
  local target reason defaults=sm_80,sm_90,gfx90a,gfx942
  if [[ $machine == x86_64 ]]; then defaults+=,x86-64-v3,x86-64-v4; else defaults+=,$machine; fi
  for target in $(tr , ' ' <<<"${targets:-$defaults}"); do
    if reason=$("$program" build --backend "$(backend_of "$target")" --arch "$target" --ops sum \
      --dtypes f32 --share 1/1000 --output "$stage/trial.db" 2>&1); then
      echo "$target"
    elif [[ -n $targets ]]; then
      refuse "cannot build for $target: $reason"
    else
      say "leaving out $target: $reason"
    fi
  done
}

# build_kernels TARGET DATABASE
build_kernels() {
  local backend types=f32,f16,bf16 processes=1 command
  backend=$(backend_of "$1")
  if [[ $backend == cpu ]]; then types+=,f64; fi
  # hipRTC compiles one kernel at a time in a process.
  if [[ $backend == hip ]]; then processes=$jobs; fi
  command=("$root/scripts/wheel-kernels.sh" "$program" "${dtypes:-$types}")
  [[ -z $ops ]] || command=("$program" build --usual --ops "$ops" --dtypes "${dtypes:-$types}")
  seq "$processes" | xargs -P "$processes" -I {} "${command[@]}" --backend "$backend" --arch "$1" \
    --share "{}/$processes" --output "$2"
}

stage=$(mktemp -d "$work/stage.XXXXXX")
trap 'rm -rf "$stage"' EXIT
if $own_toolchain; then use_own_toolchain; else use_conda_toolchain; fi
build_package

# Only the same program, choice and compilers may go on with what an earlier run left.
chosen=$(usable_targets)
[[ -n $chosen ]] || refuse "no target has a compiler"
compilers=$("$program" list "$stage/trial.db" | cut -f 5 | sort -u)
kernels=$work/kernels-$({ cat "$program" "$root/scripts/wheel-kernels.sh" &&
  echo "$dtypes" "$ops" "$compilers"; } | sha256sum | head -c 16)
find "$work" -maxdepth 1 -name 'kernels-*' ! -path "$kernels" -exec rm -r {} +
databases=()
for target in $chosen; do
  databases+=("$kernels/$target.db")
  build_kernels "$target" "$kernels/$target.db"
done
"$program" merge "${databases[@]}" --compress --output "$contents/dynreduce/kernels.db"
"$program" verify "$contents/dynreduce/kernels.db"

wheel=$("$tools/bin/python" "$root/scripts/finish_wheel.py" "$contents" "$output" "${databases[@]}")
python_tool auditwheel show "$wheel"
echo "The kernels' compilers:"$'\n'"$compilers"
echo "Built $wheel, of $(stat -c %s "$wheel") bytes, for ${chosen//$'\n'/, }"
