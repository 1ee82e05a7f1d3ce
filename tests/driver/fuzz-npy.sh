#!/usr/bin/env bash
# Fuzzes the .npy reader and writer with libFuzzer and the sanitizers: fuzz-npy.sh [SECONDS]
# It needs clang++ (or $CXX) with its runtime libraries (Debian: clang libclang-rt-dev).
set -euo pipefail
cd "$(dirname "$0")/../.."
work=${DYNREDUCE_BUILD_DIR:-build}/fuzz-npy
mkdir -p "$work/corpus"

"${CXX:-clang++}" -std=c++20 -O1 -g -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all \
  -I. -Iinclude -Isrc tests/driver/npy_fuzz_target.cpp host/driver_online/npy_{header,reader}.cpp \
  src/core/type_table.cpp -lfmt -o "$work/fuzzer"

printf '\x93NUMPY\1\0\x50\0%-80s%48s' \
  "{'descr': '<f4', 'fortran_order': False, 'shape': (2, 3), }" '' >"$work/corpus/version-1"
printf '\x93NUMPY\3\0\x50\0\0\0%-80s%48s' \
  "{'shape': (), 'descr': '>i2', 'fortran_order': True}" '' >"$work/corpus/version-3"
"$work/fuzzer" -max_total_time="${1:-60}" -malloc_limit_mb=8 -artifact_prefix="$work/" "$work/corpus"
