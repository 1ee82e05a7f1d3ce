# Draws compare.sh's measurements as SVG. Each line is a dynamic case and then its static twin:
# operation, axes, back end, time in us, compiles, compile time in ms, result.

function text(x, y, anchor, content, attributes) {
  printf "<text x=\"%.1f\" y=\"%.1f\" text-anchor=\"%s\" %s>%s</text>\n", x, y, anchor, attributes, content
}

function box(x, y, w, h, fill) {
  printf "<rect x=\"%.1f\" y=\"%.1f\" width=\"%.1f\" height=\"%.1f\" fill=\"%s\"/>\n", x, y, w, h, fill
}

function larger(a, b) { return a > b ? a : b }

# The least of 1, 2 and 5 times a power of ten that covers the range in five steps.
function tick_step(range,    unit) {
  for (unit = 0.01; 25 * unit < range; unit *= 10) {}
  return 5 * unit >= range ? unit : 10 * unit >= range ? 2 * unit : 5 * unit
}

function draw_compiles(mode, y,    bar, label) {
  bar = compile_ms[mode] / larger(1, larger(compile_ms[0], compile_ms[1])) * (width - left - 260)
  label = sprintf("%d compiles, %.1f s", compiles[mode], compile_ms[mode] / 1000)
  box(left - 14, y - 10, 10, 10, colour[mode])
  text(left, y, "start", mode_name[mode])
  box(left + 60, y - 11, bar, 12, colour[mode])
  text(left + 66 + bar, y, "start", counted[mode] ? label : "compiles not reported")
}

function draw_panel(op, top,    step, scale, tick, slot, i, mode, bar, base) {
  step = tick_step(longest[op])
  scale = plot_height / (step * (int(longest[op] / step) + 1))
  base = top + plot_height
  text(left, top - 8, "start", op ": time in us, by reduced axes", "font-weight=\"bold\"")
  for (tick = 0; tick * scale <= plot_height + 0.01; tick += step) {
    box(left, base - tick * scale, width - left - 20, 1, "#dddddd")
    text(left - 6, base - tick * scale + 4, "end", tick)
  }
  slot = (width - left - 20) / cases[op]
  for (i = 0; i < cases[op]; i++) {
    for (mode = 0; mode < 2; mode++) {
      bar = time[op, i, mode] * scale
      box(left + slot * (i + 0.15 + 0.35 * mode), base - bar, slot * 0.35, bar, colour[mode])
    }
    text(left + slot * (i + 0.5), base + 16, "middle", axes[op, i])
  }
}

{
  if (!($1 in cases)) ops[op_count++] = $1
  n = cases[$1]++
  axes[$1, n] = $2
  for (m = 0; m < 2; m++) {
    time[$1, n, m] = $(7 * m + 4)
    longest[$1] = larger(longest[$1] + 0, $(7 * m + 4) + 0)
    counted[m] = $(7 * m + 5) != "-"
    compiles[m] += $(7 * m + 5)
    compile_ms[m] += $(7 * m + 6)
  }
}

END {
  mode_name[0] = "dynamic"; colour[0] = "#0072b2"
  mode_name[1] = "static"; colour[1] = "#e69f00"
  left = 64; plot_height = 120; panel_height = 180; first_panel = 124
  width = larger(900, 56 * cases[ops[0]])
  height = first_panel + op_count * panel_height - 30
  printf "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%d\" height=\"%d\" ", width, height
  print "font-family=\"sans-serif\" font-size=\"12\">"
  box(0, 0, width, height, "white")
  text(left - 14, 28, "start", title, "font-size=\"16\" font-weight=\"bold\"")
  draw_compiles(0, 56)
  draw_compiles(1, 76)
  for (p = 0; p < op_count; p++) draw_panel(ops[p], first_panel + p * panel_height)
  print "</svg>"
}
