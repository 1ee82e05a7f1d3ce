#!/usr/bin/env bash
# Usage: bench.sh [FLAGS] [flags of dynreduce-bench, such as --suite, --ops or --backend]
# Measures dynreduce, the floor and every installed peer on the same cases, and draws them.
#
#   --out FOLDER              for the CSV files, report.md and comparison.png (build/comparison)
#   --peers NAME,...          only these of NumPy, PyTorch, CuPy, cuDNN, CUB, torch.compile and XLA
#   --compiled PATTERN,...    also torch.compile and XLA, on cases such as 'large/*'; a second a case
#   --peer-time-limit SECONDS stop each peer after this long
#   --no-build                use the program that is there, and install nothing
#   --draw FOLDER             measure nothing; report and draw the CSV files in that folder
#
# The peers are those of $PYTHON, by default python3.
set -euo pipefail
# shellcheck source=scripts/common.sh
source "$(dirname "$0")/common.sh"
offer_help "$@"

out=$build/comparison measure=true prepare=true cases="" our_flags=() peer_flags=()
while (($#)); do
  [[ $1 == --*=* ]] && set -- "${1%%=*}" "${1#*=}" "${@:2}"
  case $1 in
    --no-build) prepare=false ;;
    --out | --draw | --peers | --compiled | --peer-time-limit | --device | --cases)
      [[ -n ${2:-} ]] || { echo "${0##*/}: $1 needs a value" >&2 && exit 2; }
      case $1 in
        --out) out=$2 ;;
        --draw) out=$2 measure=false ;;
        --cases) our_flags+=("$1" "$2") cases=$2 ;;
        --device) our_flags+=("$1" "$2") peer_flags+=("$1" "$2") ;;
        *) peer_flags+=("$1" "$2") ;;
      esac
      shift
      ;;
    *) our_flags+=("$1") ;;
  esac
  shift
done

for output in "$out"/{dynreduce.csv,dynreduce.csv.new,peers.csv,report.md,comparison.png}; do
  if [[ $output -ef $cases ]]; then
    echo "${0##*/}: cannot write $output: it is the case file; give --out another folder" >&2
    exit 2
  fi
done

export PYTHONPATH=$root/host/bench${PYTHONPATH:+:$PYTHONPATH} PYTHONUNBUFFERED=1

# The user's own Python comes first, since that is where the peers are.
python_with() {
  local own=${PYTHON:-python3}
  if "$own" -c "import $1" 2>/dev/null; then echo "$own"; else project_python; fi
}

if $prepare; then "$root/scripts/install-packages.sh" bench; fi
status=0
if $measure; then
  if $prepare; then
    configure "$build"
    compile "$build" --target dynreduce-bench
  fi
  mkdir -p "$out"
  results=$out/dynreduce.csv
  rm -f "$results.new"
  "$build/host/bench/dynreduce-bench" "${our_flags[@]}" --csv "$results.new" || status=$?
  # A run that measured nothing leaves the earlier comparison as it was.
  [[ -s $results.new ]] || exit $((status ? status : 1))
  mv "$results.new" "$results"
  rm -f "$out/peers.csv"
  "$(python_with numpy)" -m comparison.measure "$out" "${peer_flags[@]}" || status=1
fi
"$(python_with matplotlib)" -m comparison.report "$out"
exit $status
