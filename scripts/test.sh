#!/usr/bin/env bash
# Usage: test.sh [-DCMAKE_SETTING=VALUE ...] [CTEST FLAGS]
# Installs what is missing, builds, and runs every test. Without a GPU, its tests are skipped.
# It ends with a line for each reason to skip, and the counts.
set -euo pipefail
# shellcheck source=scripts/common.sh
source "$(dirname "$0")/common.sh"
offer_help "$@"

settings=()
while [[ ${1:-} == -D*=* ]]; do
  settings+=("$1")
  shift
done

"$root/scripts/install-packages.sh" test
configure "$build" -DDYNREDUCE_BUILD_TESTS=ON "${settings[@]}"
compile "$build"
run_tests "$build" "$@"
