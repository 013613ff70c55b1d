// The choice of GPU, the zoom that all panels share, and the gestures that change them. The address holds them all.
const LEAST_NS = 20, DRAG_PIXELS = 5;
const bytes = Uint8Array.from(atob(document.getElementById("data").textContent), letter => letter.charCodeAt(0));
const data = await new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).json();
const [timeline, chooser, stepChooser, pathBox, tooltip] = ["timeline", "gpu", "step", "path", "tooltip"].map(id => document.getElementById(id));
const elements = [...timeline.querySelectorAll(".panel")];
let panels, steps, whole, view, band, chosen;

function choose(state) {
  chooser.value = state.get("gpu");
  chooser.selectedIndex = Math.max(chooser.selectedIndex, 0);
  for (const section of document.querySelectorAll("[data-of-gpu]")) section.hidden = section.dataset.ofGpu !== chooser.value;
  panels = data.panels[chooser.selectedIndex].map((gpu, number) => new Panel(elements[number], gpu, data.kinds));
  steps = pairedSteps();
  const names = steps.map(pair => [...new Set(pair.map(step => step.name))].join(" and "));
  stepChooser.replaceChildren(new Option("the start", ""), ...names.map(name => new Option(name, name)));
  stepChooser.value = state.get("step") ?? "";
  stepChooser.selectedIndex = Math.max(stepChooser.selectedIndex, 0);
  stepChooser.parentElement.hidden = !steps.length;
  pathBox.checked = state.has("path");
  pathBox.parentElement.hidden = !panels.some(panel => panel.path.length);
  band = Object.hasOwn(data.bands, state.get("band")) ? state.get("band") : null;

  const anchors = panels.map((panel, number) => steps[stepChooser.selectedIndex - 1]?.[number].start ?? panel.gpu.first);
  panels.forEach((panel, number) => { panel.offset = Math.max(...anchors) - anchors[number]; });
  whole = extent(panels.map(({gpu}) => ({start: gpu.first, end: gpu.last})));
  const [from, to] = ["from", "to"].map(key => parseFloat(state.get(key)));
  show(...(from < to ? [from, to] : whole));
}

// By name or, if the panels share none, by position.
function pairedSteps() {
  const byName = panels.map(panel => new Map(panel.steps.map(step => [step.name, step])));
  const complete = pairOf => panels[0].steps.map(pairOf).filter(pair => pair.every(Boolean));
  const named = complete(step => byName.map(own => own.get(step.name)));
  return named.length ? named : complete((_, at) => panels.map(panel => panel.steps[at]));
}

// Of one span for each panel.
function extent(own) {
  const spans = own.map(({start, end}, number) => [start + panels[number].offset, end + panels[number].offset]);
  return [Math.min(...spans.map(([start]) => start)), Math.max(...spans.map(([, end]) => end))];
}

// The view never leaves the trace.
function show(from, to) {
  const length = Math.round(Math.min(Math.max(to - from, LEAST_NS), whole[1] - whole[0]));
  from = Math.round(Math.max(Math.min(from, whole[1] - length), whole[0]));
  view = [from, from + length];
  chosen = null;
  tooltip.hidden = true;
  const most = Math.max(Math.ceil(Math.max(...panels.map(panel => panel.measure(...view))) - 1e-6), 1);
  for (const panel of panels) panel.draw(most, {path: pathBox.checked, band: data.bands[band]});
  const drawn = panels.flatMap(panel => [...panel.rows, pathBox.checked ? panel.path : []]);
  [...data.kinds.keys(), WAIT].forEach((kind, at) => {
    document.getElementById("kinds").children[at].hidden = !drawn.some(spans => spans.some(span => span.kind === kind));
  });
  Object.assign(timeline.dataset, {from: view[0], to: view[1]});
}

function state(changes = {}) {
  const zoomed = view[1] - view[0] < whole[1] - whole[0];
  const values = {
    gpu: chooser.hidden ? null : chooser.value, step: stepChooser.value || null, path: pathBox.checked ? "on" : null, band,
    from: zoomed ? view[0] : null, to: zoomed ? view[1] : null, ...changes,
  };
  return new URLSearchParams(Object.entries(values).filter(([, value]) => value !== null));
}

function remember() {
  if (location.protocol !== "about:") history.replaceState(null, "", `#${state()}`); // a notebook's frame has no address
}

function zoom(factor, centre = (view[0] + view[1]) / 2) {
  show(centre - (centre - view[0]) * factor, centre + (view[1] - centre) * factor);
}

const pan = share => show(...view.map(time => time + share * (view[1] - view[0])));

function say(words, clientX, clientY) {
  const frame = timeline.getBoundingClientRect();
  Object.assign(tooltip, {textContent: words, hidden: !words});
  tooltip.style.left = `${Math.max(Math.min(clientX - frame.left + 12, frame.width - tooltip.offsetWidth), 0)}px`;
  tooltip.style.top = `${clientY - frame.top + 14}px`;
}

function stepThrough(panel, direction) {
  const {operations} = panel, inView = span => span.end >= panel.from && span.start <= panel.to;
  const next = chosen?.panel === panel ? chosen.index + direction
    : direction > 0 ? operations.findIndex(inView) : operations.findLastIndex(inView);
  const index = next < 0 && !chosen ? operations.findIndex(span => span.start > panel.to) : next, span = operations[index];
  if (!span) return;
  pan(inView(span) ? 0 : (span.start - panel.from) / (panel.to - panel.from) - 0.4);
  chosen = {panel, index};
  const box = panel.box("chosen", span), lane = panel.laneRows[span.row].canvas.getBoundingClientRect();
  Object.assign(box.style, {top: `${lane.top - panel.over.getBoundingClientRect().top}px`, height: `${lane.height}px`});
  say(panel.tip(span), box.getBoundingClientRect().left, lane.bottom - 8);
}

const KEYS = {
  "+": () => zoom(0.5), "=": () => zoom(0.5), "-": () => zoom(2), "0": reset, "home": reset,
  "arrowleft": () => pan(-0.2), "arrowright": () => pan(0.2), "escape": () => pan(0),
  "n": panel => stepThrough(panel, 1), "p": panel => stepThrough(panel, -1),
};

elements.forEach((element, number) => {
  let drag = null;
  const on = (type, handle, options) => element.addEventListener(type, event => handle(event, panels[number]), options);
  const dragged = event => drag && (drag.moved ||= Math.abs(event.clientX - drag.x) > DRAG_PIXELS);
  const between = (event, panel) => [drag.x, event.clientX].sort((a, b) => a - b).map(x => Math.min(Math.max(panel.timeAt(x), panel.from), panel.to));
  on("keydown", (event, panel) => {
    const act = !event.ctrlKey && !event.metaKey && !event.altKey && KEYS[event.key.toLowerCase()];
    if (!act) return;
    event.preventDefault();
    act(panel);
    remember();
  });
  on("pointerdown", event => {
    if (event.button) return;
    drag = {x: event.clientX, view, pans: event.shiftKey || event.pointerType === "touch"};
    element.setPointerCapture(event.pointerId);
  });
  on("pointermove", (event, panel) => {
    if (!dragged(event)) return say(panel.tipAt(event), event.clientX, event.clientY);
    if (drag.pans) return show(...drag.view.map(time => time + (drag.x - event.clientX) / panel.width * (view[1] - view[0])));
    const [start, end] = between(event, panel);
    drag.box?.remove();
    drag.box = panel.box("drag", {start, end});
  });
  on("pointerup", (event, panel) => {
    if (!dragged(event)) say(panel.tipAt(event), event.clientX, event.clientY);
    else if (!drag.pans) show(...between(event, panel).map(time => time + panel.offset));
    if (drag?.moved) remember();
    drag = null;
  });
  on("pointercancel", () => { drag = null; });
  on("pointerleave", event => { tooltip.hidden ||= event.pointerType !== "touch" && !chosen; });
  on("dblclick", reset);
});

function change(changes, window = () => view) {
  choose(state(changes));
  show(...window());
  remember();
}

function reset() {
  change({step: null}, () => whole);
}

const chosenStep = () => stepChooser.value && extent(steps[stepChooser.selectedIndex - 1]);
chooser.addEventListener("change", () => change({band: null}, () => chosenStep() || view));
pathBox.addEventListener("change", () => change({}));
stepChooser.addEventListener("change", () => change({}, () => chosenStep() || whole));
for (const button of timeline.querySelectorAll("[data-key]")) {
  button.addEventListener("click", () => { KEYS[button.dataset.key](); remember(); });
}
for (const button of document.querySelectorAll("[data-band]")) {
  button.addEventListener("click", () => {
    const {start, end} = data.bands[button.dataset.band], margin = Math.max(end - start, 1000);
    change({...button.dataset, step: null}, () => [start - margin, end + margin]);
    timeline.scrollIntoView();
    elements[0].focus({preventScroll: true});
  });
}

const restore = () => choose(new URLSearchParams(location.hash.slice(1)));
restore();
addEventListener("hashchange", restore);
new ResizeObserver(() => panels[0].over.clientWidth !== panels[0].width && requestAnimationFrame(() => pan(0))).observe(timeline);
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => pan(0));
if (location.hash.includes("from=")) timeline.scrollIntoView();
