// The data, and helpers. Text from the trace only ever becomes a text node or an attribute.
const data = JSON.parse(document.getElementById("data").textContent);
const byId = (id) => document.getElementById(id);
const colour = (index) => `var(--c${index % 8})`;

function rowsOf(report) {
  const { columns, rows } = data[report];
  return rows.map((cells) => Object.fromEntries(cells.map((cell, i) => [columns[i], cell])));
}

function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children);
  return element;
}

const html = (tag, attributes = {}, ...children) => fill(document.createElement(tag), attributes, children);
const svg = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
const note = (text) => html("p", { class: "quiet" }, text);

function scaled(units) {
  return (value) => {
    if (value === null) return "–";
    let unit = 0;
    for (; unit + 1 < units.length && Math.abs(value) >= 999.5; unit++) value /= 1000;
    return `${Number(value.toPrecision(3))} ${units[unit]}`;
  };
}

const time = scaled(["ns", "µs", "ms", "s"]);
const bytes = scaled(["B", "kB", "MB", "GB", "TB"]);
const count = (value) => (value === null ? "–" : value.toLocaleString("en-US"));
const percent = (value) => (value === null ? "–" : `${(100 * value).toFixed(1)}%`);

// A moment, with as many digits as tell it from one `step` away.
function instant(value, step) {
  const [size, unit] = step >= 1e8 || Math.abs(value) >= 1e9 ? [1e9, "s"] : [1e6, "ms"];
  const digits = Math.max(0, Math.min(9, Math.ceil(-Math.log10(step / size))));
  return `${(value / size).toFixed(digits)} ${unit}`;
}

// About `wanted` round values from `from` to `to`.
function ticks(from, to, wanted) {
  const rough = (to - from || 1) / wanted;
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = power * [1, 2, 5, 10].find((factor) => factor * power >= rough);
  const first = Math.ceil(from / step);
  const length = Math.max(0, Math.min(100, Math.floor(to / step) - first + 1));
  return { step, values: Array.from({ length }, (_, i) => (first + i) * step) };
}

function legend(entries) {
  const swatch = ([label, shade]) => html("span", {}, html("i", { style: `background:${shade}` }), label);
  return html("div", { class: "legend" }, ...entries.map(swatch));
}
