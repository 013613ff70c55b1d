// One GPU's lanes. Nothing is ever widened: a pixel that is a tenth busy gets a tenth of the lane's height.
const WAIT = -1, WIDE_PIXELS = 14, TICK_PIXELS = 110, STEP_LINES = 60;

function add(parent, tag, className = "", text = "") {
  return parent.appendChild(Object.assign(document.createElement(tag), {className, textContent: text}));
}

// Clears a canvas, and gives it a pixel for each of the screen's.
function pen(canvas) {
  const {width, height} = canvas.getBoundingClientRect();
  canvas.width = Math.max(Math.round(width * devicePixelRatio), 1);
  canvas.height = Math.max(Math.round(height * devicePixelRatio), 1);
  return canvas.getContext("2d");
}

// Stacks each layer's coverage on those before it. A coverage of `most` reaches the top.
function fill(canvas, layers, most = 1) {
  const context = pen(canvas), {height} = canvas, top = new Float64Array(canvas.width).fill(height);
  context.globalCompositeOperation = "lighter"; // two layers that share a pixel add up
  for (const [colour, cover] of layers) {
    context.fillStyle = colour;
    cover.forEach((share, x) => share && context.fillRect(x, top[x] -= height * share / most, 1, height * share / most));
  }
  return context;
}

class Panel {
  constructor(element, gpu, kinds) {
    Object.assign(this, {element, gpu, kinds, offset: 0, ...(gpu.spans ??= spansOf(gpu))});
    element.replaceChildren();
    this.stepRow = this.row("steps", "steps");
    this.pathRow = this.row("critical path", "path");
    this.laneRows = gpu.rows.map(name => this.row(name, "lane"));
    for (const row of this.laneRows) row.underline = add(row.element, "canvas", "underline");
    this.strips = [this.row("kernels at once", "strip"), this.row(`${gpu.lanes}s at once`, "strip")];
    const axis = add(element, "div", "row axis-row");
    add(axis, "span");
    this.axis = add(axis, "div");
    this.over = add(element, "div", "over");
    this.caption = element.nextElementSibling;
  }

  row(name, className) {
    const element = add(this.element, "div", `row ${className}`), label = add(element, "span");
    add(label, "span", "name", name);
    return {element, figure: add(label, "small"), canvas: add(element, "canvas", "ink")};
  }

  // `from` and `to` are on the scale that all panels share. Gives the highest count in each strip.
  measure(from, to) {
    Object.assign(this, {from: from - this.offset, to: to - this.offset, width: this.over.clientWidth});
    this.pixels = pen(this.strips[0].canvas).canvas.width;
    this.counts = [this.kernels, this.lanes].map(spans => this.cover(spans));
    return Math.max(...this.counts.flatMap(counts => Math.max(...counts)));
  }

  cover(spans) {
    return coverage(spans, this.from, this.to, this.pixels);
  }

  // Of a coverage. Beside a longer run, the time before and after its own does not count.
  mean(cover) {
    const own = Math.min(this.to, this.gpu.last) - Math.max(this.from, this.gpu.first);
    return own > 0 ? cover.reduce((sum, share) => sum + share) / cover.length * (this.to - this.from) / own : 0;
  }

  x(time) {
    return (time - this.from) / (this.to - this.from) * this.width;
  }

  draw(most, {path, band}) {
    const style = getComputedStyle(this.element), [text, faint] = ["--text", "--faint"].map(name => style.getPropertyValue(name));
    this.colours = new Map([...this.kinds.map((kind, number) => [number, kind.colour]), [WAIT, text]]);
    this.stepRow.element.hidden = !this.steps.length;
    this.pathRow.element.hidden = !path || !this.path.length;
    this.over.replaceChildren();
    this.laneRows.forEach((row, number) => {
      const busy = this.drawSpans(row.canvas, this.rows[number], style);
      fill(row.underline, [[faint, busy.map(Math.sign)]]);
      row.figure.textContent = percent(this.mean(busy));
    });
    if (path) this.drawSpans(this.pathRow.canvas, this.path, style);
    this.strips.forEach((row, number) => {
      fill(row.canvas, [[faint, this.counts[number]]], most);
      row.figure.textContent = `${this.mean(this.counts[number]).toFixed(2)} on average`;
    });
    this.drawSteps(text);
    this.drawAxis();
    for (const [start, end] of [[this.from, this.gpu.first], [this.gpu.last, this.to]]) {
      if (start < end) this.box("outside", {start, end}); // so that it is not taken for idle time
    }
    if (band && band.start <= this.to && band.end >= this.from) {
      this.box("band", band);
      const label = add(this.over, "div", "band-label", band.label);
      label.style.left = `${Math.max(Math.min(this.x(band.start), this.width - label.offsetWidth), 0)}px`;
    }
    const pixel = Math.max((this.to - this.from) / this.width, this.column ?? 0);
    this.caption.textContent = `The figures are for the part of the run that is in view, idle time included. "At once" is the mean number running in each ${duration(pixel)}, from 0 to ${most}.`
      + (this.column ? " There are too many operations to draw singly, so zooming adds no detail beyond that: choose a window with --from and --to." : "");
  }

  // Gives the busy share of each pixel.
  drawSpans(canvas, all, style) {
    const spans = within(all, this.from, this.to), used = [...new Set(spans.map(span => span.kind))].sort();
    const layers = used.map(kind => [this.colours.get(kind), this.cover(spans.filter(span => span.kind === kind))]);
    const context = fill(canvas, layers);
    context.globalCompositeOperation = "source-atop"; // names and borders add no ink
    for (const span of spans) {
      if (!span.name || this.x(span.end) - this.x(span.start) < WIDE_PIXELS) continue;
      context.fillStyle = "#0008";
      context.fillRect(this.x(span.start) * devicePixelRatio, 0, devicePixelRatio, canvas.height);
      this.write(context, span, span.kind === WAIT ? style.getPropertyValue("--rule") : span.kind ? "#000" : "#d5ebf9");
    }
    return this.cover(spans);
  }

  write(context, span, colour) {
    const left = Math.max(this.x(span.start), 0) + 4, room = Math.min(this.x(span.end), this.width) - left - 2;
    Object.assign(context, {font: `${11 * devicePixelRatio}px system-ui, sans-serif`, textBaseline: "middle", fillStyle: colour});
    const letters = Math.floor(span.name.length * room * devicePixelRatio / context.measureText(span.name).width);
    if (letters < Math.min(span.name.length, 8)) return;
    const words = letters < span.name.length ? `${span.name.slice(0, letters - 2)}…` : span.name;
    context.fillText(words, left * devicePixelRatio, context.canvas.height / 2, room * devicePixelRatio);
  }

  drawSteps(colour) {
    const context = pen(this.stepRow.canvas), steps = within(this.steps, this.from, this.to);
    this.stepRow.figure.textContent = steps.length;
    for (const step of steps.length > STEP_LINES ? [] : steps) {
      this.write(context, step, colour);
      if (step.start >= this.from) add(this.over, "div", "step").style.left = `${this.x(step.start)}px`;
    }
    if (steps.length > STEP_LINES) this.write(context, {start: this.from, end: this.to, name: "zoom in to see them"}, colour);
  }

  drawAxis() {
    const least = Math.max((this.to - this.from) * TICK_PIXELS / this.width, 1), power = 10 ** Math.floor(Math.log10(least));
    const apart = power * [1, 2, 5, 10].find(factor => factor * power >= least);
    this.axis.replaceChildren();
    for (let time = Math.max(Math.ceil(this.from / apart), 0) * apart; time < this.to; time += apart) {
      const tick = add(this.axis, "span", "", moment(time, apart));
      tick.style.left = `${this.x(time)}px`;
      if (this.x(time) + tick.offsetWidth > this.width) tick.remove();
    }
  }

  box(className, {start, end}) {
    const left = Math.max(this.x(start), -2), box = add(this.over, "div", className);
    Object.assign(box.style, {left: `${left}px`, width: `${Math.min(this.x(end), this.width + 2) - left}px`});
    return box;
  }

  timeAt(clientX) {
    return this.from + (clientX - this.over.getBoundingClientRect().left) / this.width * (this.to - this.from);
  }

  // What to say about the place under the pointer.
  tipAt({clientX, clientY}) {
    const under = ({element}) => clientY >= element.getBoundingClientRect().top && clientY < element.getBoundingClientRect().bottom;
    const time = this.timeAt(clientX), near = 3 * (this.to - this.from) / this.width, row = this.laneRows.findIndex(under);
    if (time < this.from) return "";
    if (this.strips.some(under)) {
      const [kernels, lanes] = this.counts.map(counts => (counts[Math.floor(this.x(time) / this.width * this.pixels)] ?? 0).toFixed(2));
      return `${kernels} kernels and ${lanes} ${this.gpu.lanes}s at once`;
    }
    const spans = under(this.stepRow) ? this.steps : under(this.pathRow) ? this.path
      : this.column ? this.rows[row] ?? [] : this.operations.filter(span => span.row === row);
    const distance = span => Math.max(span.start - time, time - span.end, 0);
    const [span] = within(spans, time - near, time + near).sort((one, other) => distance(one) - distance(other));
    return span ? this.tip(span) : "";
  }

  tip(span) {
    if (span.name === undefined) return `${Math.round(100 * span.weight)}% busy, mostly ${this.kinds[span.kind].description}`;
    const lines = [span.name, `${duration(span.end - span.start)} at ${moment(span.start, Math.min(span.end - span.start, 1000) || 1)}`];
    if (span.row === undefined) return lines.join("\n");
    const site = [span.source, span.operator, span.range && `range ${span.range}`].filter(Boolean).join(", ");
    const lane = ["stream", "queue"].map(name => `${name} ${span[name] < 0 ? "unknown" : span[name]}`).join(", ");
    return [...lines, lane, span.call ? `launched by ${span.call}` : "its launch was not traced", `site: ${site || "not traced"}`].join("\n");
  }
}
