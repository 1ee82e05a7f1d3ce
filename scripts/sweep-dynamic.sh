#!/usr/bin/env bash
set -euo pipefail
synopsis="Usage: ${0##*/} [PRECISION [REPEATS]] [flags]
Times and verifies the reduction sweep with dynamic kernels. Exits 1 on a wrong result."
# shellcheck source=scripts/sweep-common.sh
source "$(dirname "$0")/sweep-common.sh"

read_arguments "$@"
print_sweep dynamic
