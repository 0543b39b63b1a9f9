// Bandwidth, memory and graph reuse.
const CHART = { width: 600, height: 260, left: 70, right: 30, top: 10, bottom: 26 };

function linearAxis(from, to, format) {
  const { step, values } = ticks(from, to, 5);
  return { values, label: (value) => format(value, step), place: (value) => (value - from) / (to - from || 1) };
}

function logAxis(all, label) {
  const from = Math.floor(Math.log10(Math.min(...all)));
  const to = Math.floor(Math.log10(Math.max(...all))) + 1;
  const values = ticks(from, to, Math.min(6, to - from)).values.map((power) => 10 ** power);
  return { values, label, place: (value) => (Math.log10(value) - from) / (to - from) };
}

// Each series has a label and points of [x, y, tip]. Those with tips are dots; the others a line.
function chart(section, series, xAxis, yAxis) {
  const { width, height, left, right, top, bottom } = CHART;
  const x = (value) => left + xAxis.place(value) * (width - left - right);
  const y = (value) => height - bottom - yAxis.place(value) * (height - bottom - top);
  const picture = svg("svg", { viewBox: `0 0 ${width} ${height}`, role: "img" });
  for (const value of yAxis.values) {
    picture.append(svg("line", { x1: left, x2: width - right, y1: y(value), y2: y(value) }));
    picture.append(svg("text", { x: left - 6, y: y(value) + 4, "text-anchor": "end" }, yAxis.label(value)));
  }
  for (const value of xAxis.values)
    picture.append(svg("text", { x: x(value), y: height - 6, "text-anchor": "middle" }, xAxis.label(value)));
  series.forEach(({ points }, index) => {
    if (!points[0]?.[2]) {
      const path = points.map(([a, b]) => `${x(a)},${y(b)}`).join(" ");
      picture.append(svg("polyline", { points: path, fill: "none", stroke: colour(index), "stroke-width": 2 }));
      return;
    }
    for (const [a, b, tip] of points)
      picture.append(svg("circle", { cx: x(a), cy: y(b), r: 4, fill: colour(index), opacity: 0.8 }, svg("title", {}, tip)));
  });
  section.append(picture, legend(series.map(({ label }, index) => [label, colour(index)])));
}

function groupedPoints(items, labelOf, pointsOf) {
  const groups = new Map();
  for (const item of items) {
    if (!groups.has(labelOf(item))) groups.set(labelOf(item), []);
    groups.get(labelOf(item)).push(...pointsOf(item));
  }
  return [...groups].map(([label, points]) => ({ label, points }));
}

const stair = (row, value) => [[row.from_ns, value], [row.to_ns, value]];
const timeAxis = (rows) => linearAxis(rows[0].from_ns, Math.max(...rows.map((row) => row.to_ns)), instant);

function drawBandwidth(section) {
  if (!data.bandwidths.length) return section.append(note("No copy with a size and a duration was recorded."));
  const speed = (value) => `${bytes(value)}/s`;
  const series = groupedPoints(
    data.bandwidths,
    ([direction]) => (direction ?? "unknown").replaceAll("_", " "),
    ([, copies, size, duration]) => {
      const rate = (size / duration) * 1e9;
      return [[size / copies, rate, `${count(copies)} × ${bytes(size / copies)} at ${speed(rate)}`]];
    },
  );
  const points = series.flatMap((one) => one.points);
  chart(section, series, logAxis(points.map((p) => p[0]), bytes), logAxis(points.map((p) => p[1]), speed));
}

function drawMemory(section) {
  const rows = rowsOf("memory");
  if (!rows.length) return section.append(note("No allocations were recorded."));
  const label = (row) => `GPU ${row.device ?? "?"} ${row.memory_kind} (${row.allocator})`;
  const peak = Math.max(...rows.map((row) => row.peak_bytes));
  chart(section, groupedPoints(rows, label, (row) => stair(row, row.peak_bytes)), timeAxis(rows), linearAxis(0, peak * 1.05, bytes));
  section.append(note(`The peak of each ${time(rows[0].to_ns - rows[0].from_ns)}.`));
  if (data.memory.total > rows.length) section.append(note("Only the first GPUs are shown."));
}

function drawGraphs(section) {
  const rows = rowsOf("graph_reuse");
  if (!rows.length) return section.append(note("No CUDA graphs were used."));
  const columns = rows[0].cold_uploads === null ? ["launches"] : ["warm_reuses", "cold_uploads"];
  const series = columns.map((column) => {
    let total = 0;
    return { label: column.replace("_", " "), points: rows.flatMap((row) => stair(row, (total += row[column]))) };
  });
  const most = Math.max(5, ...series.map(({ points }) => points.at(-1)[1]));
  chart(section, series, timeAxis(rows), linearAxis(0, most * 1.05, count));
  section.append(note("Running totals."));
}
