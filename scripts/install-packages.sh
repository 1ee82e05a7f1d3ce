#!/usr/bin/env bash
# Usage: install-packages.sh [test] [torch] [lint] [bench] [aarch64]
# Installs what is missing for the build, and for each purpose that is named, on Debian or Ubuntu.
# Python packages go into .venv. What cannot be installed is reported and is no error, since the
# machine may have it in another form.
# With micromamba, "test" and "torch" put a Python with PyTorch for the CPU in build-torch. Without
# it only "torch" installs PyTorch, since pip's takes gigabytes.
set -euo pipefail
# shellcheck source=scripts/common.sh
source "$(dirname "$0")/common.sh"
offer_help "$@"

# A package, and after a colon a program that makes it needless.
packages=(g++:c++ cmake:cmake ninja-build:ninja libfmt-dev libsqlite3-dev libzstd-dev
  libcli11-dev nlohmann-json3-dev)
requirements=()
for purpose in "$@"; do
  case $purpose in
    test)
      packages+=(libgtest-dev libcsv-dev libamdhip64-dev libamd-comgr-dev ccache:ccache git:git
        python3-dev pkg-config:pkg-config libopenmpi-dev:mpicc openmpi-bin:mpirun)
      ;;
    torch) has micromamba || requirements+=("$root/scripts/requirements-torch.txt") ;;
    lint)
      packages+=(clang-format-19:clang-format-19 clang-tidy-22:clang-tidy-22 shellcheck:shellcheck)
      requirements+=("$root/scripts/requirements-lint.txt")
      ;;
    aarch64) packages+=(g++-aarch64-linux-gnu:aarch64-linux-gnu-g++ qemu-user:qemu-aarch64) ;;
    bench) packages+=(libcsv-dev) ;;
    *)
      echo "${0##*/}: unknown purpose '$purpose'; choose test, torch, lint, bench or aarch64" >&2
      exit 2
      ;;
  esac
  requirements+=("$root"/scripts/requirements{,-package}.txt)
done
((${#requirements[@]} == 0)) || packages+=(python3:python3)

warn() { echo "${0##*/}: $*" >&2; }

is_present() {
  [[ $1 == *:* ]] && has "${1#*:}" && return
  [[ $(dpkg-query -W -f '${db:Status-Status}' "${1%%:*}" 2>/dev/null) == installed ]]
}

as_root() {
  if ((EUID == 0)); then "$@"; else sudo "$@"; fi
}

apt_get() {
  as_root env DEBIAN_FRONTEND=noninteractive apt-get -qq -o Acquire::Retries=1 \
    -o Acquire::http::Timeout=15 -o DPkg::Lock::Timeout=120 "$@" >/dev/null
}

install_system_packages() {
  local package missing=() offered=()
  for package in "$@"; do is_present "$package" || missing+=("${package%%:*}"); done
  ((${#missing[@]})) || return 0
  if ! has apt-get; then
    warn "this is not Debian or Ubuntu; going on, but the counterparts of these are needed: ${missing[*]}"
    return
  fi
  if ((EUID != 0)) && ! { has sudo && sudo true; }; then
    warn "going on without these, since only root can run: apt-get install ${missing[*]}"
    return
  fi
  echo "Installing ${missing[*]}"
  apt_get update || warn "cannot update the package lists"
  for package in "${missing[@]}"; do
    if [[ $(LC_ALL=C apt-cache policy "$package") == *"Candidate: "[0-9]* ]]; then
      offered+=("$package")
    else
      warn "going on without $package, which no package list offers"
    fi
  done
  ((${#offered[@]} == 0)) || apt_get install -y --no-install-recommends "${offered[@]}" ||
    warn "going on without ${offered[*]}, which could not be installed"
}

meets_requirements() {
  "$1" - "${requirements[@]}" 2>/dev/null <<'PYTHON'
import sys
from importlib.metadata import version
for line in (line.strip() for path in sys.argv[1:] for line in open(path)):
    name, _, pinned = line.partition("==")
    if line and not line.startswith("#") and pinned not in ("", version(name)):
        sys.exit(1)
PYTHON
}

pip_install() {
  PIP_ROOT_USER_ACTION=ignore "$1" -m pip install --quiet --disable-pip-version-check --no-compile \
    --retries 1 --timeout 15 "${@:2}"
}

install_python_packages() {
  local python venv=$root/.venv is_new=false
  python=$(project_python) || { warn "going on without Python" && return; }
  meets_requirements "$python" && return
  echo "Installing Python packages in $venv"
  if [[ ! -x $venv/bin/python ]]; then
    python3 -c 'import ensurepip' 2>/dev/null || install_system_packages python3-venv
    [[ -e $venv ]] || is_new=true
    python3 -m venv "$venv" || true
  fi
  if ! pip_install "$venv/bin/python" "${requirements[@]/#/--requirement=}"; then
    # An empty environment would hide what python3 does have.
    if $is_new; then rm -rf "$venv"; fi
    warn "going on without the Python packages that could not be installed"
  fi
}

install_conda_torch() {
  local requirements=("$root/scripts/requirements-package.txt") python=$torch_prefix/bin/python
  if has_torch "$(project_python)" || { has_torch "$python" && meets_requirements "$python"; }; then
    return
  fi
  echo "Installing PyTorch in $torch_prefix"
  if ! { micromamba create --quiet --yes --no-pyc --prefix "$torch_prefix" --channel conda-forge \
    python=3.12 pip 'pytorch=2.13=cpu_generic*' && pip_install "$python" -r "${requirements[0]}"; }; then
    rm -rf "$torch_prefix"
    warn "going on without PyTorch, which could not be installed"
  fi
}

wants_conda_torch=false
if [[ " $* " =~ \ (test|torch)\  ]] && has micromamba; then wants_conda_torch=true; fi

# Each installer keeps at most one core busy, so this one works beside the others.
if $wants_conda_torch; then install_conda_torch & fi
install_system_packages "${packages[@]}"
((${#requirements[@]} == 0)) || install_python_packages
wait
# A new .venv may have hidden the PyTorch that python3 has.
if $wants_conda_torch; then install_conda_torch; fi
