#!/usr/bin/env bash
# Usage: wheel-kernels.sh PROGRAM DTYPES FLAGS...
# Builds the kernels that the wheel carries, for those float types. PROGRAM is dynreduce-cache, and
# the flags are for its `build`, such as: --backend cuda --arch sm_90 --output kernels.db
set -euo pipefail
# shellcheck source=scripts/common.sh
source "$(dirname "$0")/common.sh"
offer_help "$@"

program=${1:?name the program dynreduce-cache} floats=${2:?name the types, such as f32,bf16}
flags=("${@:3}")
halves=$(grep -oE 'b?f16' <<<"$floats" | paste -sd,) || true

# cover OPS DTYPES FLAGS...
cover() { [[ -z $2 ]] || "$program" build --usual --ops "$1" --dtypes "$2" "${@:3}" "${flags[@]}"; }

norms=layer_norm,rms_norm,batch_norm,layer_norm_backward,rms_norm_backward
cover sum,mean,min,max,argmin,argmax,var,std,norm2,logsumexp "$floats" --indices
cover softmax,log_softmax,cross_entropy,softmax_backward,log_softmax_backward,$norms "$floats"
# Mixed precision keeps weights in f32, and gives some results in f32.
cover $norms "$halves" --weights f32
cover sum,softmax,log_softmax "$halves" --out-dtypes f32
if [[ ,$halves, == *,f16,* ]]; then cover softmax_backward,log_softmax_backward f32 --out-dtypes f16; fi
# Clipping gradients takes the norms of a list.
cover norm2 "$floats" --lists
# Models test and count their masks and positions.
cover any,all,sum bool
cover sum,min,max i64
