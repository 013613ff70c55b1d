"use strict";
// Few operations are drawn as bars. More are drawn as pixels, worked out again on each zoom if the page has the
// operations, and otherwise taken from its summary. Times are nanoseconds, and milliseconds on the axis.
const MOST_BARS = 1500, SHADES = 4, MS = 1e6;
const {kinds, gpus} = data.timelines;
const timeline = document.getElementById("timeline"), chooser = document.getElementById("gpu");

function duration(ns) {
  const [unit, size] = [["s", 1e9], ["ms", 1e6], ["µs", 1e3]].find(([, size]) => ns >= size) ?? ["ns", 1];
  return `${Number((ns / size).toPrecision(4))} ${unit}`;
}

function bars(ops, visible, pixel) {
  return kinds.map((kind, number) => {
    const mine = visible.filter(i => ops.kind[i] === number);
    return {
      type: "bar", orientation: "h", width: 0.76, showlegend: false, hoverinfo: "text",
      y: mine.map(i => ops.row[i]),
      base: mine.map(i => ops.start[i] / MS),
      x: mine.map(i => Math.max(ops.length[i], pixel) / MS),
      hovertext: mine.map(i => `${ops.names[ops.name[i]]}<br>${duration(ops.length[i])} at ${(ops.start[i] / MS).toFixed(3)} ms`),
      marker: {color: kind.colour, line: {color: "white", width: mine.map(i => ops.length[i] > 5 * pixel ? 1 : 0)}},
    };
  });
}

function rasterise(gpu, visible, from, to) {
  const ops = gpu.operations, columns = gpu.kernels.length, cells = gpu.rows.length * columns;
  const busy = kinds.map(() => new Float32Array(cells)), scale = columns / (to - from);
  for (const i of visible) {
    const first = Math.max((ops.start[i] - from) * scale, 0);
    const last = Math.min((ops.start[i] + ops.length[i] - from) * scale, columns);
    for (let column = Math.floor(first); column < last; column++) {
      busy[ops.kind[i]][ops.row[i] * columns + column] += Math.min(last, column + 1) - Math.max(first, column);
    }
  }
  const kind = new Uint8Array(cells), fill = new Uint8Array(cells);
  for (let cell = 0; cell < cells; cell++) {
    let total = 0;
    for (let number = 0; number < busy.length; number++) {
      total += busy[number][cell];
      if (busy[number][cell] > busy[kind[cell]][cell]) kind[cell] = number;
    }
    fill[cell] = Math.min(Math.ceil(100 * total), 100);
  }
  return {kind, fill, from, to};
}

function summary(gpu) {
  const bytes = text => Uint8Array.from(atob(text), letter => letter.charCodeAt(0));
  return {kind: bytes(gpu.kind), fill: bytes(gpu.fill), from: gpu.first, to: gpu.last};
}

function pixels(gpu, {kind, fill, from, to}) {
  const columns = gpu.kernels.length, step = (to - from) / columns / MS, levels = kinds.length * SHADES;
  // Every second row is the gap between two streams.
  const y = gpu.rows.flatMap((_, row) => [row - 0.38, row + 0.38]);
  const grid = cell => y.slice(1).map((_, line) => Array.from({length: columns}, (_, column) => {
    const at = line / 2 * columns + column;
    return line % 2 || !fill[at] ? null : cell(at);
  }));
  const colorscale = kinds.flatMap(paint => ["73", "a3", "d1", "ff"].map(alpha => paint.colour + alpha))
    .flatMap((colour, level) => [[level / levels, colour], [(level + 1) / levels, colour]]);
  return [{
    type: "heatmap", x0: from / MS + step / 2, dx: step, y, colorscale, zmin: 0, zmax: levels,
    showscale: false, hoverongaps: false, hoverinfo: "x+text",
    z: grid(at => kind[at] * SHADES + Math.ceil(fill[at] * SHADES / 100) - 0.5),
    text: grid(at => `${fill[at]}% busy, mostly ${kinds[kind[at]].description}`),
  }];
}

function concurrency(gpu) {
  const step = (gpu.last - gpu.first) / gpu.kernels.length / MS;
  return [[`${gpu.lanes}s active`, gpu.streams, "#888888"], ["kernels running", gpu.kernels, kinds[0].colour]].map(([name, y, color]) => ({
    name, y, x0: gpu.first / MS + step / 2, dx: step, yaxis: "y2", mode: "lines", fill: "tozeroy",
    line: {shape: "hvh", width: 1, color}, hovertemplate: "%{y:.2f}",
  }));
}

function legend(gpu) {
  const {kind, fill} = summary(gpu), used = new Set(gpu.operations?.kind ?? kind.filter((_, at) => fill[at]));
  return kinds.filter((_, number) => used.has(number)).map(paint => (
    {type: "bar", orientation: "h", name: paint.description, x: [null], y: [null], marker: {color: paint.colour}}
  ));
}

function draw(from, to, marked) {
  const gpu = gpus[chooser.selectedIndex], ops = gpu.operations;
  from ??= gpu.first;
  to ??= gpu.last;
  const visible = ops ? ops.start.map((_, i) => i).filter(i => ops.start[i] <= to && ops.start[i] + ops.length[i] >= from) : null;
  const asBars = ops && visible.length <= MOST_BARS;
  const work = asBars ? bars(ops, visible, (to - from) / timeline.clientWidth)
    : pixels(gpu, ops ? rasterise(gpu, visible, from, to) : summary(gpu));
  document.getElementById("resolution").textContent = asBars ? "" : "Summarised per pixel; paler is less busy. " + (ops
    ? "Zoom in to see each operation."
    : `A pixel is ${duration((gpu.last - gpu.first) / gpu.kernels.length)}: for each operation, report on a window with --from and --to.`);
  const lanes = gpu.rows.length * (gpu.rows.length > 10 ? 19 : 30), plot = lanes + 120;
  timeline.style.height = `${plot + 85}px`;
  return Plotly.react(timeline, [...work, ...legend(gpu), ...concurrency(gpu)], {
    height: plot + 85, font: plotFont, margin: {l: 100, r: 10, t: 40, b: 45}, barmode: "overlay", hovermode: "closest",
    dragmode: timeline.layout?.dragmode ?? "zoom",
    legend: {orientation: "h", x: 0, y: 1, yanchor: "bottom", itemclick: false, itemdoubleclick: false},
    xaxis: {range: [from / MS, to / MS], anchor: "y2", zeroline: false, exponentformat: "none",
      title: {text: "ms from the first GPU operation"}},
    yaxis: {
      domain: [120 / plot, 1], range: [gpu.rows.length - 0.5, -0.5], fixedrange: true, showgrid: false, zeroline: false,
      tickvals: gpu.rows.map((_, row) => row), ticktext: gpu.rows,
    },
    yaxis2: {domain: [0, 100 / plot], fixedrange: true, rangemode: "tozero", title: {text: "at once"}},
    shapes: marked ? [{
      type: "rect", yref: "paper", y0: 0, y1: 1, x0: marked[0] / MS, x1: marked[1] / MS,
      layer: "below", fillcolor: "#f0e44255", line: {width: 0},
    }] : [],
  }, {...plotConfig, doubleClick: "autosize", modeBarButtons: [["zoom2d", "pan2d", "autoScale2d", "toImage"]]});
}

function choose(...window) {
  for (const section of document.querySelectorAll("[data-of-gpu]")) {
    section.hidden = Number(section.dataset.ofGpu) !== chooser.selectedIndex;
  }
  drawVisiblePlots();
  return draw(...window);
}

chooser.addEventListener("change", () => choose());
for (const button of document.querySelectorAll("button[data-gpu]")) {
  button.addEventListener("click", () => {
    const from = Number(button.dataset.from), to = Number(button.dataset.to), margin = Math.max(to - from, 1000);
    chooser.selectedIndex = Number(button.dataset.gpu);
    choose(from - margin, to + margin, [from, to]);
    document.getElementById("timeline-heading").scrollIntoView();
  });
}
draw().then(() => timeline.on("plotly_relayout", change => {
  if (change["xaxis.autorange"]) draw();
  else if (Object.keys(change).some(key => key.startsWith("xaxis.range"))) draw(...timeline.layout.xaxis.range.map(ms => ms * MS));
}));
