#!/usr/bin/env bash
# Usage: test-aarch64.sh
# Cross-compiles the library for aarch64 on Debian or Ubuntu for x86-64, and runs it under qemu-user.
# Its compiled kernels and its general path must both give this machine's reproducible bits.
# DYNREDUCE_TEST_FULL=1 builds it with optimisation, and adds a sample of the other tests.
set -euo pipefail
# shellcheck source=scripts/common.sh
source "$(dirname "$0")/common.sh"
offer_help "$@"

cross=aarch64-linux-gnu-g++
work=$build-aarch64
libraries=$work/libraries
emulator=(qemu-aarch64 -L /usr/aarch64-linux-gnu -E "LD_LIBRARY_PATH=$libraries/usr/lib/aarch64-linux-gnu")
# The emulator hands the compiler to the system, which runs it at full speed.
with_kernels=(env "DYNREDUCE_CXX=$cross" "DYNREDUCE_CACHE=$work/kernels.db")
without_kernels=(env DYNREDUCE_CXX=/nonexistent DYNREDUCE_CACHE=off)
export DYNREDUCE_SYSTEM_CACHE=off DYNREDUCE_THREADS=4

# With package lists of its own, apt needs no root, and the system gains no second architecture.
fetch_libraries() {
  [[ -d $libraries ]] && return
  local folder=$work/apt package runtime
  local own=(-o APT::Architecture=arm64 -o APT::Architectures=arm64 -o "Dir::Cache=$folder"
    -o "Dir::State::Lists=$folder/lists" -o "Dir::State::status=$folder/status"
    -o "APT::Sandbox::User=$(id -un)")
  rm -rf "$folder"
  mkdir -p "$folder/lists/partial"
  touch "$folder/status"
  apt-get -qq "${own[@]}" update
  runtime=$(apt-cache "${own[@]}" depends libfmt-dev | sed -n 's/.*Depends: \(libfmt.*\)/\1/p')
  (cd "$folder" && apt-get -qq "${own[@]}" download libfmt-dev "$runtime" libsqlite3-dev \
    libsqlite3-0 libgtest-dev libcli11-dev nlohmann-json3-dev)
  for package in "$folder"/*.deb; do dpkg-deb --extract "$package" "$folder/unpacked"; done
  mv "$folder/unpacked" "$libraries"
  rm -rf "$folder"
}

# configure_for_arm FOLDER [CMAKE FLAGS]
configure_for_arm() {
  configure "$@" -DCMAKE_SYSTEM_NAME=Linux -DCMAKE_SYSTEM_PROCESSOR=aarch64 \
    "-DCMAKE_CXX_COMPILER=$cross" -DCMAKE_C_COMPILER=aarch64-linux-gnu-gcc \
    "-DCMAKE_FIND_ROOT_PATH=$libraries" -DCMAKE_FIND_ROOT_PATH_MODE_{LIBRARY,INCLUDE,PACKAGE}=ONLY \
    -DDYNREDUCE_WARNINGS_AS_ERRORS=ON --no-warn-unused-cli
}

# compare_bits FOLDER. On this machine the general path serves, so that nothing is compiled.
compare_bits() {
  local theirs=$1/result_digests
  "$cross" -std=c++20 -I"$root/include" "$root/tests/aarch64/digests.cpp" -o "$theirs" \
    -L"$1" -ldynreduce -Wl,-rpath,"$1",--allow-shlib-undefined
  "${without_kernels[@]}" "$build/tests/aarch64/result_digests" >"$work/expected" 2>/dev/null
  "${without_kernels[@]}" "${emulator[@]}" "$theirs" 2>"$work/warnings" | diff "$work/expected" -
  grep -q "general path.*aarch64" "$work/warnings"
  # A warning here, which would mean that no kernel ran, makes the two differ.
  "${with_kernels[@]}" "${emulator[@]}" "$theirs" 2>&1 | diff "$work/expected" -
  echo "aarch64 gives the same $(grep -c : "$work/expected") digests, with kernels and without"
}

# run_sample PROGRAM FILTER
run_sample() {
  DYNREDUCE_TEST_FULL='' DYNREDUCE_TEST_ROUNDS=${DYNREDUCE_TEST_ROUNDS:-0.15} "${with_kernels[@]}" \
    "${emulator[@]}" "$work/optimised/tests/$1" --gtest_brief=1 "--gtest_filter=$2"
}

"$root/scripts/install-packages.sh" test aarch64
fetch_libraries
configure "$build" -DDYNREDUCE_BUILD_TESTS=ON
compile "$build" --target result_digests

if [[ -z ${DYNREDUCE_TEST_FULL:-} ]]; then
  configure_for_arm "$work/quick" -DCMAKE_BUILD_TYPE=Debug -DCMAKE_CXX_FLAGS_DEBUG=-O0 \
    -DDYNREDUCE_BUILD_PROGRAMS=OFF
  compile "$work/quick" --target dynreduce
  compare_bits "$work/quick"
  exit
fi

configure_for_arm "$work/optimised"
compile "$work/optimised" --target dynreduce cpu_tests property_tests transform_tests ragged_tests
compare_bits "$work/optimised"
# The emulator cannot start its own program again, nor start a thread in a forked child.
run_sample cpu/cpu_tests 'Cpu*:ThreadPool*:NoCompiler.*:Interruption*:-*Clang*:*Fork*'
run_sample properties/property_tests \
  'GeneralPath.*/general_0:Reproducible.*/cpu_*:Reproducible.*/general_*:EveryKernel.*/cpu_*:Shards.Have*/cpu_*'
run_sample properties/transform_tests 'Reproducible*/cpu_*:Reproducible*/general_*:EveryBackward*/cpu_*'
run_sample properties/ragged_tests 'EveryRaggedKernel*/cpu_*'
