#!/usr/bin/env bash
set -euo pipefail
synopsis="Usage: ${0##*/} [PRECISION [REPEATS [MIOPENDRIVER]]] [--plot FILE.svg] [flags]
Runs the dynamic and the static sweep, and compares them in a table and a plot (by default
compare-PRECISION.svg in the build directory). Exits 1 on a wrong result."
accepts="miopen plot"
# shellcheck source=scripts/sweep-common.sh
source "$(dirname "$0")/sweep-common.sh"

read_arguments "$@"
[[ ! -d $plot && -w $(dirname "$plot")/. ]] || refuse "cannot write the plot '$plot'; give a file with --plot"
for program in "$driver" "$miopen_driver"; do
  [[ ! $plot -ef $program ]] || refuse "cannot write the plot '$plot': it is the program '$program'"
done

for mode in dynamic static; do
  sweep $mode | tee "$scratch/$mode.txt" | while read -r op axes _; do
    if [[ -t 2 ]]; then printf '\r%s sweep: %s over %s\e[K' $mode "$op" "$axes" >&2; fi
  done
done
if [[ -t 2 ]]; then printf '\r\e[K' >&2; fi
paste -d' ' "$scratch/dynamic.txt" "$scratch/static.txt" >"$scratch/both.txt"

read -r _ _ backend _ <"$scratch/dynamic.txt"
title="Dynamic and static${miopen_driver:+ (MIOpenDriver)} kernels on $backend: $lengths in $precision"
echo "$title, $repeats repeats"
awk '
  BEGIN {
    row = "%-13s %-10s %13s %12s %15s  %s\n"
    printf row, "operation", "axes", "dynamic (us)", "static (us)", "dynamic/static", "result"
  }
  {
    ratio = "-"
    if ($4 > 0 && $11 > 0) { ratio = sprintf("%.2f", $4 / $11); logs += log($4 / $11); timed++ }
    result = $7 != "ok" ? "dynamic WRONG" : $14 != "ok" ? "static WRONG" : "ok"
    printf row, $1, $2, sprintf("%.1f", $4), sprintf("%.1f", $11), ratio, result
  }
  END { if (timed) printf "geometric mean of dynamic/static: %.3f\n", exp(logs / timed) }
' "$scratch/both.txt"

status=0
for mode in dynamic static; do summarise $mode || status=1; done
((status == 0)) || exit 1
awk -v title="$title" -f "$root/scripts/compare-plot.awk" "$scratch/both.txt" >"$scratch/plot.svg"
cp "$scratch/plot.svg" "$plot"
echo "plot: $plot"
