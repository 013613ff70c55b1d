// One GPU: its steps, its critical path, the host threads that feed it, and its streams.
class Panel extends Lanes {
  constructor(element, gpu, paints) {
    super(element, paints);
    Object.assign(this, {gpu, ...(gpu.spans ??= spansOf(gpu))});
    this.stepRow = this.row(gpu.inferred ? "inferred steps" : "steps", "steps");
    this.pathRow = this.row("critical path", "path");
    this.hostRows = (gpu.host?.threads ?? []).flatMap((id, thread) => this.rowsOfThread(id, thread));
    this.laneRows = gpu.rows.map(name => this.row(name, "lane"));
    for (const row of this.laneRows) row.underline = add(row.element, "canvas", "underline");
    this.strips = [this.row("kernels at once", "strip"), this.row(`${gpu.lanes}s at once`, "strip")];
    this.addAxis();
    this.caption = element.nextElementSibling;
  }

  rowsOfThread(id, thread) {
    const names = ["ranges", "", "", "operators", "calls", "blocking"], own = this.hostSpans.filter(span => span.thread === thread);
    if (own.length) add(this.element, "div", "row thread", id < 0 ? "host" : `host thread ${id}`);
    return names.flatMap((name, level) => {
      const spans = own.filter(span => span.level === level), className = `host ${name || "ranges"}`;
      return spans.length ? {...this.row(name, className), thread, level, spans, union: disjoint(spans, "level")} : [];
    });
  }

  hostRowOf(span) {
    return this.hostRows.find(row => row.thread === span.thread && row.level === span.level);
  }

  // Gives the highest count in each strip.
  measure(from, to) {
    this.frame(from, to);
    this.counts = [this.kernels, this.lanes].map(spans => this.cover(spans));
    return Math.max(...this.counts.flatMap(counts => Math.max(...counts)));
  }

  // Of a coverage. Beside a longer run, the time before and after its own does not count.
  mean(cover) {
    const own = Math.min(this.to, this.gpu.last) - Math.max(this.from, this.gpu.first);
    return own > 0 ? cover.reduce((sum, share) => sum + share) / cover.length * (this.to - this.from) / own : 0;
  }

  draw(most, {path, band}) {
    const style = getComputedStyle(this.element), [text, faint] = ["--text", "--faint"].map(name => style.getPropertyValue(name));
    this.stepRow.element.hidden = !this.steps.length;
    this.pathRow.element.hidden = !path || !this.path.length;
    for (const row of this.hostRows) this.drawSpans(row.canvas, row.union);
    this.laneRows.forEach((row, number) => {
      const busy = this.drawSpans(row.canvas, this.rows[number]);
      fill(row.underline, [[faint, busy.map(Math.sign)]]);
      row.figure.textContent = percent(this.mean(busy));
    });
    if (path) this.drawSpans(this.pathRow.canvas, this.path);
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
      + (this.column ? " There are too many operations to draw singly, so zooming adds no detail beyond that: choose a window with --from and --to." : "")
      + (path ? " On the critical path, causes that hide each other share a stretch side by side, whenever each happened." : "")
      + (this.gpu.host?.left_out ? ` The host's lanes lack ${this.gpu.host.left_out.toLocaleString("en")} calls and ranges: the shortest, and those of further threads. A page of a shorter window, or of one process, has more.` : "");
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

  operationAt(event) {
    const row = this.laneRows.findIndex(isUnder(event));
    return this.spanAt(this.operations.filter(span => span.row === row), event.clientX);
  }

  // What to say about the place under the pointer.
  tipAt(event) {
    const under = isUnder(event), time = this.timeAt(event.clientX);
    if (time >= this.from && this.strips.some(under)) {
      const [kernels, lanes] = this.counts.map(counts => (counts[Math.floor(this.x(time) / this.width * this.pixels)] ?? 0).toFixed(2));
      return `${kernels} kernels and ${lanes} ${this.gpu.lanes}s at once`;
    }
    const spans = under(this.stepRow) ? this.steps : under(this.pathRow) ? this.path
      : this.hostRows.find(under)?.spans ?? (this.column && this.rows[this.laneRows.findIndex(under)]);
    const span = spans ? this.spanAt(spans, event.clientX) : this.operationAt(event);
    return span ? this.tip(span) : "";
  }

  tip(span) {
    if (span.name === undefined) return `${Math.round(100 * span.weight)}% busy, mostly ${this.paints.get(span.kind).description}`;
    const lines = [span.name, when(span)];
    if (span.row === undefined) return lines.join("\n");
    const site = [span.source, span.operator, span.range && `range ${span.range}`].filter(Boolean).join(", ");
    const lane = ["stream", "queue"].map(name => `${name} ${span[name] < 0 ? "unknown" : span[name]}`).join(", ");
    return [...lines, lane, span.call ? `launched by ${span.call}` : "its launch was not traced", `site: ${site || "not traced"}`].join("\n");
  }
}
