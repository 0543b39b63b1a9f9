// The kernel table: sortable, searchable, with a histogram in each row.
const KERNEL_COLUMNS = [
  ["short_name", "kernel", (name) => (name.length > 160 ? `${name.slice(0, 159)}…` : name)],
  ["count", "launches", count],
  ["total_time_ns", "total", time],
  ["time_share", "share", percent],
  ["min_time_ns", "min", time],
  ["median_time_ns", "median", time],
  ["p99_time_ns", "p99", time],
  ["max_time_ns", "max", time],
  ["avg_occupancy", "est. occupancy", percent],
];

function histogram(kernel, counts) {
  const most = Math.max(1, ...counts);
  const bars = counts.map((launches, bin) => {
    const height = launches ? 2 + (18 * launches) / most : 0;
    return svg("rect", { x: 5 * bin, y: 20 - height, width: 4, height });
  });
  const tip = `${time(kernel.min_time_ns)} to ${time(kernel.max_time_ns)}, on a log scale`;
  return svg("svg", { width: 5 * counts.length, height: 20 }, svg("title", {}, tip), ...bars);
}

function kernelRow(kernel, index) {
  const cells = KERNEL_COLUMNS.map(([column, , format]) => html("td", {}, format(kernel[column])));
  fill(cells[0], { class: "name", title: kernel.name }, []);
  return html("tr", {}, ...cells, html("td", {}, histogram(kernel, data.histograms[index])));
}

function drawKernels(section) {
  const kernels = rowsOf("kernels").map((kernel, index) => ({ ...kernel, row: kernelRow(kernel, index) }));
  if (!kernels.length) return section.replaceChildren(section.firstElementChild, note("No kernels were recorded."));

  function show() {
    const wanted = byId("search").value.toLowerCase();
    const found = kernels.filter((kernel) => `${kernel.name} ${kernel.short_name}`.toLowerCase().includes(wanted));
    section.querySelector("tbody").replaceChildren(...found.map((kernel) => kernel.row));
    const kept = data.kernels.total > kernels.length ? `; the page holds the top ${kernels.length}` : "";
    byId("shown").textContent = `${count(found.length)} of ${count(data.kernels.total)}${kept}`;
  }

  function sortBy(heading, column) {
    const before = heading.getAttribute("aria-sort");
    const ascending = before ? before === "descending" : column === "short_name";
    section.querySelector("[aria-sort]")?.removeAttribute("aria-sort");
    heading.setAttribute("aria-sort", ascending ? "ascending" : "descending");
    const value = (kernel) => kernel[column] ?? -1;
    kernels.sort((a, b) => ((value(a) > value(b)) - (value(a) < value(b))) * (ascending ? 1 : -1));
    show();
  }

  const headings = KERNEL_COLUMNS.map(([column, title]) => {
    const heading = html("th", { tabindex: 0 }, title);
    heading.onclick = () => sortBy(heading, column);
    heading.onkeydown = (event) => event.key === "Enter" && heading.click();
    return heading;
  });
  section.querySelector("thead tr").append(...headings, html("th", {}, "durations"));
  byId("search").oninput = show;
  sortBy(headings[2], "total_time_ns");
}
