# shellcheck shell=bash
# What sweep-dynamic.sh, sweep-static.sh and compare.sh share. They source it.

export LC_ALL=C
# shellcheck source=scripts/common.sh
source "$(dirname "${BASH_SOURCE[0]}")/common.sh"
driver=$build/host/driver_online/reduce_driver_online

# The script sets `synopsis`, and `accepts` to any of "miopen" and "plot".
usage() {
  cat <<USAGE
${synopsis:?}

  PRECISION      float (default), half or double
  REPEATS        timed runs of each case (default 10)
  --lengths N,.. the tensor (default 64,3,280,81); every set of its axes is reduced
  --ops OP,...   codes or names (default 0,5,6,7: sum, mean, norm1, norm2)
  --backend B    hip, cuda or cpu (default: the first with a device)
  --device N     which device of the back end
USAGE
}

refuse() {
  echo "${0##*/}: $*" >&2
  exit 2
}

choose_precision() {
  case $1 in
    float | f32 | fp32) precision=float type_flags=() miopen_command=(reduce) ;;
    half | f16 | fp16) precision=half type_flags=(--half -C 1) miopen_command=(reducefp16 -C 1) ;;
    double | f64 | fp64) precision=double type_flags=(--double) miopen_command=(reducefp64) ;;
    *) refuse "unknown precision '$1'; choose float, half or double" ;;
  esac
}

read_arguments() {
  local positional=() most=2 op_list=0,5,6,7
  lengths=64,3,280,81 device_flags=() plot=
  while (($#)); do
    [[ $1 == -h || $1 == --help ]] && usage && exit 0
    if [[ $1 != --* ]]; then
      positional+=("$1")
      shift
      continue
    fi
    case $1:${accepts:-} in
      --lengths:*) lengths=${2:-} ;;
      --ops:*) op_list=${2:-} ;;
      --backend:* | --device:*) device_flags+=("$1" "${2:-}") ;;
      --plot:*plot*) plot=${2:-} ;;
      *) refuse "unknown flag '$1'; --help lists the flags" ;;
    esac
    [[ -n ${2:-} ]] || refuse "$1 needs a value"
    shift 2
  done
  [[ ${accepts:-} == *miopen* ]] && most=3
  ((${#positional[@]} <= most)) || refuse "unexpected argument '${positional[most]}'; see --help"
  choose_precision "${positional[0]:-float}"
  repeats=${positional[1]:-10} miopen_driver=${positional[2]:-}
  plot=${plot:-$build/compare-$precision.svg}
  IFS=, read -ra ops <<<"$op_list"

  [[ $repeats =~ ^[1-9][0-9]*$ ]] || refuse "the repeat count '$repeats' is not a number from 1 up"
  [[ $lengths =~ ^[0-9]+(,[0-9]+){0,7}$ ]] || refuse "--lengths '$lengths' is not 1 to 8 lengths"
  [[ $op_list =~ ^[a-z0-9_]+(,[a-z0-9_]+)*$ ]] || refuse "--ops '$op_list' is not a list of operations"
  if [[ -n $miopen_driver ]]; then
    [[ -f $miopen_driver && -x $miopen_driver ]] || refuse "'$miopen_driver' is not a program; give the path of MIOpenDriver"
    [[ $op_list =~ ^[0-7](,[0-7])*$ ]] || refuse "MIOpenDriver takes the codes 0 to 7, not --ops '$op_list'"
    [[ $miopen_driver == */* ]] || miopen_driver=./$miopen_driver
  fi
  scratch=$(mktemp -d)
  trap 'rm -rf "$scratch"' EXIT
}

# Every set of axes but the empty one, one a line, the smaller sets first.
axis_sets() {
  local commas=${lengths//[^,]/} mask axis set
  local rank=$((${#commas} + 1))
  for ((mask = 1; mask < 1 << rank; mask++)); do
    set=
    for ((axis = 0; axis < rank; axis++)); do
      if ((mask >> axis & 1)); then set+=,$axis; fi
    done
    echo "${#set} ${set#,}"
  done | sort -k1,1n -k2,2 | cut -d' ' -f2
}

json_field() {
  [[ $1 =~ \"$2\":\"?([^,\"\}]*) ]] && echo "${BASH_REMATCH[1]}"
}

# Each of the two runners prints: back end, time in us, compiles, compile time in ms, result.
# Compiles can be counted only from an empty database, and timed only without the vendors' caches.
run_our_driver() {
  local mode=$1 op=$2 axes=$3 json status=0 flags=() name result=WRONG
  [[ $mode == static ]] && flags=(--static)
  json=$(DYNREDUCE_CACHE=$scratch/$mode.db DYNREDUCE_SYSTEM_CACHE='' CUDA_CACHE_DISABLE=1 AMD_COMGR_CACHE=0 \
    "$driver" -D "$lengths" -R "$axes" -O "$op" "${type_flags[@]}" "${device_flags[@]}" "${flags[@]}" \
    -v 1 --json 1 "$repeats") || status=$?
  # With no report there was no run, and the next case would fail alike.
  [[ -n $json ]] || return $((status == 2 ? 2 : 1))
  [[ $status == 0 && $(json_field "$json" verified) == true ]] && result=ok
  for name in backend time_us compiled compile_ms; do printf '%s ' "$(json_field "$json" $name)"; done
  echo $result
}

# MIOpenDriver exits 0 on a wrong result, and does not report its compiles.
run_miopen_driver() {
  local op=$2 axes=$3 output result=WRONG
  if ! output=$(MIOPEN_DEBUG_DYNAMIC_REDUCTION=0 "$miopen_driver" "${miopen_command[@]}" \
    -D "$lengths" -R "$axes" -O "$op" -t 1 -i "$repeats"); then
    output+=$'\nFAILED'
  fi
  [[ $output == *Verifies* && $output != *FAILED* ]] && result=ok
  if [[ ! $output =~ GPU\ Kernel\ Time\ Reduction\ Elapsed:\ *([0-9.e+-]+) ]]; then
    printf '%s\n%s printed no kernel time\n' "$output" "$miopen_driver" >&2
    return 1
  fi
  echo "MIOpen ${BASH_REMATCH[1]} $result" | awk '{ print $1, $2 * 1000, "-", "-", $3 }'
}

# Prints a line for each case: operation, axes, and what the runner printed.
sweep() {
  local mode=$1 runner=run_our_driver op axes measured
  local names=(sum prod min max absmax mean norm1 norm2 prod_nonzero)
  [[ $mode == static && -n $miopen_driver ]] && runner=run_miopen_driver
  [[ $runner != run_our_driver || -x $driver ]] || refuse "$driver is missing; build it with scripts/run.sh"
  for op in "${ops[@]}"; do
    for axes in $(axis_sets); do
      measured=$($runner "$mode" "$op" "$axes") || exit
      if [[ $op == [0-8] ]]; then echo "${names[op]} $axes $measured"; else echo "$op $axes $measured"; fi
    done
  done
}

# Prints a sweep's table as its cases finish. It fails if a result is wrong.
print_sweep() {
  local op axes backend time compiles compile_ms result row='%-13s %-10s %12s %9s %13s  %s\n'
  : >"$scratch/$1.txt"
  # shellcheck disable=SC2059
  sweep "$1" | while read -r op axes backend time compiles compile_ms result; do
    if [[ ! -s $scratch/$1.txt ]]; then
      echo "Sweep with $1 kernels on $backend: $lengths in $precision, $repeats repeats"
      printf "$row" operation axes "time (us)" compiles "compile (ms)" result
    fi
    echo "$op $axes $backend $time $compiles $compile_ms $result" >>"$scratch/$1.txt"
    [[ $compile_ms == - ]] || printf -v compile_ms %.0f "$compile_ms"
    printf "$row" "$op" "$axes" "$(printf %.1f "$time")" "$compiles" "$compile_ms" "$result"
  done
  summarise "$1"
}

summarise() {
  awk -v mode="$1" '
    { compiles += $5; compile_ms += $6; wrong += $7 != "ok"; counted = $5 != "-" }
    END {
      printf "%s: %d cases, %d wrong, ", mode, NR, wrong
      if (counted) printf "%d compiles, total compile time %.2f s\n", compiles, compile_ms / 1000
      else print "compiles not reported"
      exit wrong > 0
    }' "$scratch/$1.txt"
}
