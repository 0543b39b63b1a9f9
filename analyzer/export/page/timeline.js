// The timeline, on a canvas. html_timeline.c says what a block's six numbers are.
const TIMELINE = { labelWidth: 210, axisHeight: 22, rowHeight: 22, narrowest: 100 };

function unpackRow(row) {
  const blocks = [];
  for (let i = 0, start = 0; i < row.blocks.length; i += 6) {
    const [step, length, name, shade, events, busy] = row.blocks.slice(i, i + 6);
    start += step;
    blocks.push({ start, end: start + length, name: data.timeline.names[name] ?? "(unnamed)", shade, events, busy });
  }
  return { ...row, blocks };
}

function rowLabel(row, rows) {
  const several = rows.some((other) => other.pid !== row.pid || other.rank !== row.rank);
  const owner = !several ? "" : row.rank !== null ? `rank ${row.rank} · ` : `${row.pid} · `;
  const stream = { null: "migrations", others: "other streams" }[row.stream] ?? `stream ${row.stream}`;
  if (row.depth === null) return `${owner}GPU ${row.device ?? "?"} · ${stream}`;
  return row.depth ? "" : `${owner}${row.domain ?? "ranges"} · ${row.tid ?? ""}`;
}

class Timeline {
  constructor(canvas, rows) {
    this.canvas = canvas;
    this.rows = rows;
    const extent = (some) => [
      Math.min(...some.map((row) => row.blocks[0].start)),
      Math.max(...some.map((row) => row.blocks.reduce((end, block) => Math.max(end, block.end), -Infinity))),
    ];
    this.whole = extent(rows);
    const streams = rows.filter((row) => row.depth === null);
    this.show(...extent(streams.length ? streams : rows));
  }

  get width() {
    return Math.max(1, this.canvas.clientWidth - TIMELINE.labelWidth);
  }

  timeAt(x) {
    return this.from + ((x - TIMELINE.labelWidth) / this.width) * (this.to - this.from);
  }

  xOf(moment) {
    return TIMELINE.labelWidth + ((moment - this.from) / (this.to - this.from)) * this.width;
  }

  show(from, to) {
    const [first, last] = this.whole;
    const length = Math.max(TIMELINE.narrowest, Math.min(to - from, last - first));
    this.from = Math.max(first, Math.min(from, last - length));
    this.to = this.from + length;
    byId("view").textContent = `${time(length)} shown`;
    this.draw();
  }

  zoom(factor, centre = (this.from + this.to) / 2) {
    this.show(centre - (centre - this.from) / factor, centre + (this.to - centre) / factor);
  }

  draw() {
    const { labelWidth, axisHeight, rowHeight } = TIMELINE;
    const height = axisHeight + this.rows.length * rowHeight;
    this.canvas.style.height = `${height}px`;
    this.canvas.width = this.canvas.clientWidth * devicePixelRatio;
    this.canvas.height = height * devicePixelRatio;
    const pen = this.canvas.getContext("2d");
    const style = getComputedStyle(this.canvas);
    const ink = (name) => style.getPropertyValue(`--${name}`);
    pen.scale(devicePixelRatio, devicePixelRatio);
    pen.font = "12px system-ui, sans-serif";
    const { step, values } = ticks(this.from, this.to, Math.max(2, this.width / 130));
    for (const moment of values) {
      pen.fillStyle = ink("line");
      pen.fillRect(this.xOf(moment), 4, 1, height);
      pen.fillStyle = ink("quiet");
      pen.fillText(instant(moment, step), this.xOf(moment) + 4, 14);
    }
    const shades = [0, 1, 2, 3].map((index) => ink(`c${index}`));
    this.rows.forEach((row, index) => {
      const top = axisHeight + index * rowHeight;
      pen.fillStyle = ink(row.depth === null ? "ink" : "quiet");
      pen.fillText(rowLabel(row, this.rows), 0, top + 14, labelWidth - 8);
      this.drawRow(pen, row, top, shades, ink("page"));
    });
  }

  // Blocks narrower than a pixel share it: its strength is how busy they kept it.
  drawRow(pen, row, top, shades, textInk) {
    const { labelWidth, rowHeight } = TIMELINE;
    const pixels = new Map();
    for (const block of row.blocks) {
      if (block.end < this.from || block.start > this.to) continue;
      const left = Math.max(labelWidth, this.xOf(block.start));
      const width = Math.min(labelWidth + this.width, this.xOf(block.end)) - left;
      const busy = block.events > 1 ? block.busy / 100 : 1;
      if (width < 1) {
        const key = Math.floor(left) * shades.length + block.shade;
        pixels.set(key, (pixels.get(key) ?? 0) + width * busy);
        continue;
      }
      pen.globalAlpha = 0.3 + 0.7 * busy;
      pen.fillStyle = shades[block.shade];
      pen.fillRect(left, top + 1, width > 3 ? width - 0.7 : width, rowHeight - 3);
      pen.globalAlpha = 1;
      pen.fillStyle = textInk;
      if (width > 36 && block.events === 1) pen.fillText(block.name.slice(0, (width - 6) / 7.5), left + 3, top + 14, width - 6);
    }
    for (const [key, covered] of pixels) {
      pen.globalAlpha = 0.3 + 0.7 * Math.min(1, covered);
      pen.fillStyle = shades[key % shades.length];
      pen.fillRect(Math.floor(key / shades.length), top + 1, 1, rowHeight - 3);
    }
    pen.globalAlpha = 1;
  }

  blockAt(x, y) {
    const row = this.rows[Math.floor((y - TIMELINE.axisHeight) / TIMELINE.rowHeight)];
    if (!row || x < TIMELINE.labelWidth) return undefined;
    const within = (slack) => (block) => block.start <= this.timeAt(x + slack) && block.end >= this.timeAt(x - slack);
    return row.blocks.findLast(within(0)) ?? row.blocks.find(within(2));
  }
}

function showTip(block, event) {
  const tip = byId("tip");
  tip.hidden = !block;
  if (!block) return;
  const length = block.end - block.start;
  const bin = block.events > 1 ? `; ${count(block.events)} events, of which this is the longest, ${block.busy}% busy` : "";
  tip.replaceChildren(html("b", {}, block.name), note(`${time(length)} at ${instant(block.start, 1000)}${bin}`));
  tip.style.left = `${Math.max(0, Math.min(event.clientX + 12, innerWidth - 490))}px`;
  tip.style.top = `${event.clientY + 16}px`;
}

function drawTimeline(section) {
  const { events, bin_ns, dropped_rows } = data.timeline;
  const rows = data.timeline.rows.map(unpackRow);
  if (!rows.length) return section.replaceChildren(section.firstElementChild, note("Nothing was timed."));
  const canvas = section.querySelector("canvas");
  const timeline = new Timeline(canvas, rows);
  section.append(legend(["kernel", "NCCL", "copy or memset", "range"].map((label, index) => [label, colour(index)])));
  if (bin_ns)
    section.append(note(`The ${count(events)} events are binned: those within ${time(bin_ns)} are drawn as one. ` +
      "For every event, export a part with --from and --to, or use -f perfetto."));
  if (dropped_rows) section.append(note(`${count(dropped_rows)} less busy rows are left out; choose with --rank or --device.`));

  byId("zoom-in").onclick = () => timeline.zoom(2);
  byId("zoom-out").onclick = () => timeline.zoom(0.5);
  byId("zoom-all").onclick = () => timeline.show(...timeline.whole);
  canvas.ondblclick = (event) => timeline.zoom(4, timeline.timeAt(event.offsetX));
  canvas.onwheel = (event) => {
    if (!event.ctrlKey && !event.metaKey) return;
    event.preventDefault();
    timeline.zoom(Math.exp(-event.deltaY / 300), timeline.timeAt(event.offsetX));
  };
  canvas.onpointermove = (event) => {
    const shift = timeline.timeAt(0) - timeline.timeAt(event.movementX);
    if (event.buttons) timeline.show(timeline.from + shift, timeline.to + shift);
    showTip(event.buttons ? undefined : timeline.blockAt(event.offsetX, event.offsetY), event);
  };
  canvas.onpointerleave = () => showTip();
  addEventListener("resize", () => timeline.draw());
  matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => timeline.draw());
}
