#!/usr/bin/env bash
# Usage: run.sh [float|half|double [REPEATS]] [--backend hip|cuda|cpu]
# Installs what is missing, builds, and runs the verified sweep on the best device present.
set -euo pipefail
# shellcheck source=scripts/common.sh
source "$(dirname "$0")/common.sh"
offer_help "$@"

"$root/scripts/install-packages.sh"
configure "$build"
compile "$build" --target dynreduce reduce_driver_online dynreduce-cache
(($#)) || set -- float 10
exec "$root/scripts/sweep-dynamic.sh" "$@"
