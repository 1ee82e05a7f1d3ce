#!/usr/bin/env bash
set -euo pipefail
synopsis="Usage: ${0##*/} [PRECISION [REPEATS [MIOPENDRIVER]]] [flags]
Times and verifies the reduction sweep with kernels compiled for each shape: our own, or those of
AMD's MIOpenDriver if its path is given. Exits 1 on a wrong result."
accepts=miopen
# shellcheck source=scripts/sweep-common.sh
source "$(dirname "$0")/sweep-common.sh"

read_arguments "$@"
print_sweep static
