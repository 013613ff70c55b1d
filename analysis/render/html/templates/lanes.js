// Rows of spans over a time axis. Nothing is ever widened: a pixel that is a tenth busy gets a tenth of the lane's height.
const WIDE_PIXELS = 14, TICK_PIXELS = 110, STEP_LINES = 60;

function add(parent, tag, className = "", text = "") {
  return parent.appendChild(Object.assign(document.createElement(tag), {className, textContent: text}));
}

function paintsOf({kinds, causes}) {
  const own = [
    [RANGE, "ranges", "#9FB8AD"], [OPERATOR, "operators", "#C9B79C"], [CALL, "calls", "#56B4E9"], [BLOCKING, "blocking calls", "#6A5ACD"],
    [WAITING, "waiting for another rank", "#994455", true], [UNMATCHED, "collectives without a match", "#999999"],
    [JOB_PATH, "the job's critical path", "currentColor"],
  ];
  const listed = [...kinds, ...causes].map((paint, kind) => [kind, paint.description, paint.colour, kind >= kinds.length]);
  return new Map([...listed, ...own].map(([kind, description, colour, striped]) => [kind, {description, colour, striped}]));
}

function brush({colour, striped}) {
  if (!striped) return colour;
  const side = Math.round(6 * devicePixelRatio), tile = Object.assign(document.createElement("canvas"), {width: side, height: side});
  const context = tile.getContext("2d");
  context.fillStyle = colour;
  context.fillRect(0, 0, side, side);
  context.fillStyle = "#fff5";
  for (let x = 0; x < side; x++) context.fillRect(x, side - 1 - x, 1, 1);
  return context.createPattern(tile, "repeat");
}

const isDark = colour => [0.3, 0.59, 0.11].reduce((sum, weight, at) => sum + weight * parseInt(colour.substr(1 + 2 * at, 2), 16), 0) < 112;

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

class Lanes {
  constructor(element, paints) {
    Object.assign(this, {element, paints, offset: 0});
    element.replaceChildren();
  }

  row(name, className) {
    const element = add(this.element, "div", `row ${className}`), label = add(element, "span");
    add(label, "span", "name", name);
    return {element, figure: add(label, "small"), canvas: add(element, "canvas", "ink")};
  }

  // Comes after the rows.
  addAxis() {
    const axis = add(this.element, "div", "row axis-row");
    add(axis, "span");
    this.axis = add(axis, "div");
    this.over = add(this.element, "div", "over");
  }

  // `from` and `to` are on the scale that all panels share.
  frame(from, to) {
    Object.assign(this, {from: from - this.offset, to: to - this.offset, width: this.over.clientWidth, kindsDrawn: new Set()});
    this.pixels = Math.max(Math.round(this.over.getBoundingClientRect().width * devicePixelRatio), 1);
    this.over.replaceChildren();
  }

  cover(spans) {
    return coverage(spans, this.from, this.to, this.pixels);
  }

  x(time) {
    return (time - this.from) / (this.to - this.from) * this.width;
  }

  // Gives the busy share of each pixel.
  drawSpans(canvas, all) {
    const spans = within(all, this.from, this.to), used = [...new Set(spans.map(span => span.kind))].sort((one, other) => one - other);
    const context = fill(canvas, used.map(kind => [brush(this.paints.get(kind)), this.cover(spans.filter(span => span.kind === kind))]));
    for (const kind of used) this.kindsDrawn.add(kind);
    context.globalCompositeOperation = "source-atop"; // names and borders add no ink
    for (const span of spans) {
      if (!span.name || this.x(span.end) - this.x(span.start) < WIDE_PIXELS) continue;
      context.fillStyle = "#0008";
      context.fillRect(this.x(span.start) * devicePixelRatio, 0, devicePixelRatio, canvas.height);
      this.write(context, span, isDark(this.paints.get(span.kind).colour) ? "#fff" : "#000");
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

  // On a narrow screen, where round times leave fewer than two ticks, the two ends stand for them.
  drawAxis() {
    const least = Math.max((this.to - this.from) * Math.min(TICK_PIXELS / this.width, 0.2), 1), power = 10 ** Math.floor(Math.log10(least));
    const apart = power * [1, 2, 5, 10].find(factor => factor * power >= least);
    this.axis.replaceChildren();
    for (let time = Math.max(Math.ceil(this.from / apart), 0) * apart, free = 0; time < this.to; time += apart) {
      const tick = add(this.axis, "span", "", moment(time, apart)), right = this.x(time) + tick.offsetWidth;
      tick.style.left = `${this.x(time)}px`;
      if (this.x(time) < free || right > this.width) tick.remove();
      else free = right + 4;
    }
    if (this.axis.children.length > 1) return;
    this.axis.replaceChildren();
    add(this.axis, "span", "", moment(this.from, apart / 10));
    add(this.axis, "span", "last", moment(this.to, apart / 10));
  }

  box(className, {start, end}) {
    const left = Math.max(this.x(start), -2), box = add(this.over, "div", className);
    Object.assign(box.style, {left: `${left}px`, width: `${Math.min(this.x(end), this.width + 2) - left}px`});
    return box;
  }

  // The height of a row's middle, in the overlay.
  y(row) {
    const {top, height} = row.canvas.getBoundingClientRect();
    return top + height / 2 - this.over.getBoundingClientRect().top;
  }

  // Through pairs of a time and a row. A browser cannot draw to a point that is millions of pixels away.
  line(className, points) {
    const make = tag => document.createElementNS("http://www.w3.org/2000/svg", tag), line = make("polyline");
    line.setAttribute("class", className);
    line.setAttribute("points", points.map(([time, row]) => `${Math.min(Math.max(this.x(time), -5000), 5000)},${this.y(row)}`).join(" "));
    this.over.appendChild(make("svg")).append(line);
  }

  timeAt(clientX) {
    return this.from + (clientX - this.over.getBoundingClientRect().left) / this.width * (this.to - this.from);
  }

  // Of the spans, the one under the pointer or within three pixels of it.
  spanAt(spans, clientX) {
    const time = this.timeAt(clientX), near = 3 * (this.to - this.from) / this.width;
    const distance = span => Math.max(span.start - time, time - span.end, 0);
    return time < this.from ? undefined : within(spans, time - near, time + near).sort((one, other) => distance(one) - distance(other) || other.start - one.start)[0];
  }
}

const isUnder = ({clientY}) => ({element}) => clientY >= element.getBoundingClientRect().top && clientY < element.getBoundingClientRect().bottom;
const when = span => `${duration(span.end - span.start)} at ${moment(span.start, Math.min(span.end - span.start, 1000) || 1)}`;
