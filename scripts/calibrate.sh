#!/usr/bin/env bash
# Usage: calibrate.sh [flags of dynreduce-bench, such as --device or --time-limit]
# Fits the planner to the GPU at hand in at most 5 minutes, and stores the result for later
# processes. It first builds dynreduce-bench. docs/calibration.md has the details.
set -euo pipefail
# shellcheck source=scripts/common.sh
source "$(dirname "$0")/common.sh"
offer_help "$@"

"$root/scripts/install-packages.sh" bench
configure "$build"
compile "$build" --target dynreduce-bench
"$build/host/bench/dynreduce-bench" --calibrate "$@"
