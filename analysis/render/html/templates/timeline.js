// The choice of GPU, the zoom that all panels share, and the gestures that change them. The address holds them all.
const LEAST_NS = 20, DRAG_PIXELS = 5;
const bytes = Uint8Array.from(atob(document.getElementById("data").textContent), letter => letter.charCodeAt(0));
const data = await new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).json();
const [timeline, chooser, stepChooser, pathBox, tooltip, legend, backButton] = ["timeline", "gpu", "step", "path", "tooltip", "kinds", "back"].map(id => document.getElementById(id));
timeline.hidden = false;
const elements = [...timeline.querySelectorAll(".panel")], paints = paintsOf(data);
const ranks = data.job && new Ranks(document.getElementById("ranks"), data.panels.flat(), [...chooser.options].map(option => option.value), paints);
const earlier = []; // the states that Back returns to
let panels, steps, whole, view, band, selection, remembered;

function choose(state) {
  chooser.value = state.get("gpu");
  chooser.selectedIndex = Math.max(chooser.selectedIndex, 0);
  for (const section of document.querySelectorAll("[data-of-gpu]")) section.hidden = section.dataset.ofGpu !== chooser.value;
  const selected = selection && {...selection, place: panels.indexOf(selection.panel)};
  panels = data.panels[chooser.selectedIndex].map((gpu, number) => new Panel(elements[number], gpu, paints));
  selection = selected && panels[selected.place].gpu === selected.panel.gpu ? {...selected, panel: panels[selected.place]} : null;
  if (ranks) document.getElementById("chosen-rank").textContent = chooser.value;
  steps = pairedSteps();
  const names = steps.map(pair => [...new Set(pair.map(step => step.name))].join(" and "));
  stepChooser.replaceChildren(new Option("the start", ""), ...names.map(name => new Option(name, name)));
  stepChooser.value = state.get("step") ?? "";
  stepChooser.selectedIndex = Math.max(stepChooser.selectedIndex, 0);
  stepChooser.parentElement.hidden = !steps.length;
  pathBox.checked = state.has("path");
  pathBox.parentElement.hidden = !panels.some(panel => panel.path.length);
  band = Object.hasOwn(data.bands, state.get("band")) ? state.get("band") : null;

  const anchors = panels.map((panel, number) => steps[stepChooser.selectedIndex - 1]?.[number].start ?? panel.gpu.begins);
  panels.forEach((panel, number) => { panel.offset = Math.max(...anchors) - anchors[number]; });
  whole = extent(panels.map(({gpu}) => ({start: gpu.begins, end: gpu.last})));
  if (ranks) whole = [Math.min(...ranks.ranks.map(({gpu}) => gpu.first)), Math.max(...ranks.ranks.map(({gpu}) => gpu.last))];
  const [from, to] = ["from", "to"].map(key => parseFloat(state.get(key)));
  show(...(from < to ? [from, to] : chosenStep() || whole));
}

// In a job, from the first rank's start of it to the last one's end.
function chosenStep() {
  if (!stepChooser.value) return null;
  const everywhere = ranks && ranks.ranks.flatMap(({gpu}) => gpu.spans.steps.filter(step => step.name === stepChooser.value));
  return everywhere ? [Math.min(...everywhere.map(step => step.start)), Math.max(...everywhere.map(step => step.end))]
    : extent(steps[stepChooser.selectedIndex - 1]);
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
  const most = Math.max(Math.ceil(Math.max(...panels.map(panel => panel.measure(...view))) - 1e-6), 1);
  for (const panel of panels) panel.draw(most, {path: pathBox.checked, band: data.bands[band]});
  if (ranks) ranks.draw(...view, chooser.value);
  drawLegend();
  sayOfSelection((selection && drawSelection(selection)) ?? null);
  Object.assign(timeline.dataset, {from: view[0], to: view[1]});
}

// It only grows, so that the lanes do not jump under the pointer.
const listed = new Set();
function drawLegend() {
  for (const lanes of [...panels, ranks || {}]) lanes.kindsDrawn?.forEach(kind => listed.add(kind));
  legend.replaceChildren();
  for (const [kind, {description, colour, striped}] of paints) {
    if (!listed.has(kind)) continue;
    const item = add(legend, "li");
    add(item, "i", striped ? "striped" : kind === JOB_PATH ? "stroke" : "").style.backgroundColor = colour;
    item.append(description);
  }
}

let selectionTip;
function sayOfSelection(tip = selectionTip) {
  selectionTip = tip;
  say(...tip || ["", 0, 0]);
}

function state(changes = {}) {
  const zoomed = view[1] - view[0] < whole[1] - whole[0] || stepChooser.value;
  const values = {
    gpu: chooser.hidden ? null : chooser.value, step: stepChooser.value || null, path: pathBox.checked ? "on" : null, band,
    from: zoomed ? view[0] : null, to: zoomed ? view[1] : null, ...changes,
  };
  return new URLSearchParams(Object.entries(values).filter(([, value]) => value !== null));
}

function remember() {
  const now = `${state()}`;
  if (remembered !== undefined && remembered !== now) earlier.push(remembered);
  remembered = now;
  backButton.disabled = !earlier.length;
  if (location.protocol !== "about:" && (now || location.hash)) history.replaceState(null, "", `#${now}`); // a notebook's frame has no address
}

function back() {
  if (!earlier.length) return;
  choose(new URLSearchParams(earlier.pop()));
  remembered = undefined;
}

// The selected operation stays in its place, or else the middle does.
function pivot() {
  const span = selection?.panel.operations[selection.index], time = span && span.start + selection.panel.offset;
  return time >= view[0] && time <= view[1] ? time : (view[0] + view[1]) / 2;
}

function zoom(factor, centre = pivot()) {
  show(centre - (centre - view[0]) * factor, centre + (view[1] - centre) * factor);
}

const pan = share => show(...view.map(time => time + share * (view[1] - view[0])));

function say(words, clientX, clientY) {
  const frame = timeline.getBoundingClientRect();
  Object.assign(tooltip, {textContent: words, hidden: !words});
  tooltip.style.left = `${Math.max(Math.min(clientX - frame.left + 12, frame.width - tooltip.offsetWidth), 0)}px`;
  tooltip.style.top = `${clientY - frame.top + 14}px`;
}

function select(panel, index) {
  const span = panel.operations[index];
  selection = span ? {panel, index} : null;
  pan(!span || isInView(panel, span) ? 0 : (span.start - panel.from) / (panel.to - panel.from) - 0.4);
}

function stepThrough(panel, direction) {
  const index = neighbour(panel, selection, direction);
  if (panel.operations[index]) select(panel, index);
}

function click(event, lanes) {
  if (lanes !== ranks) select(lanes, lanes.operations.indexOf(lanes.operationAt(event)));
  else if (ranks.rankAt(event)) change({gpu: ranks.rankAt(event).name, band: null});
  if (!selection) say(lanes.tipAt(event), event.clientX, event.clientY);
}

const KEYS = {
  "+": () => zoom(0.5), "=": () => zoom(0.5), "-": () => zoom(2), "0": reset, "home": reset,
  "arrowleft": () => pan(-0.2), "arrowright": () => pan(0.2), "escape": panel => select(panel, -1), "b": back, "backspace": back,
  "n": panel => stepThrough(panel, 1), "p": panel => stepThrough(panel, -1),
};

[...elements, ...ranks ? [ranks.element] : []].forEach((element, number) => {
  let drag = null;
  const on = (type, handle, options) => element.addEventListener(type, event => handle(event, panels[number] ?? ranks), options);
  const dragged = event => drag && (drag.moved ||= Math.abs(event.clientX - drag.x) > DRAG_PIXELS);
  const between = (event, panel) => [drag.x, event.clientX].sort((a, b) => a - b).map(x => Math.min(Math.max(panel.timeAt(x), panel.from), panel.to));
  on("keydown", (event, panel) => {
    const act = !event.ctrlKey && !event.metaKey && !event.altKey && KEYS[event.key.toLowerCase()];
    if (!act) return;
    event.preventDefault();
    act(panel === ranks ? panels[0] : panel);
    remember();
  });
  on("pointerdown", event => {
    if (event.button) return;
    drag = {x: event.clientX, view, pans: event.shiftKey || event.pointerType === "touch"};
    element.setPointerCapture(event.pointerId);
  });
  on("pointermove", (event, panel) => {
    const words = !dragged(event) && panel.tipAt(event);
    if (!dragged(event)) return words ? say(words, event.clientX, event.clientY) : sayOfSelection();
    if (drag.pans) return show(...drag.view.map(time => time + (drag.x - event.clientX) / panel.width * (view[1] - view[0])));
    const [start, end] = between(event, panel);
    drag.box?.remove();
    drag.box = panel.box("drag", {start, end});
  });
  on("pointerup", (event, panel) => {
    if (!drag) return;
    if (!dragged(event)) click(event, panel);
    else if (!drag.pans) show(...between(event, panel).map(time => time + panel.offset));
    remember();
    drag = null;
  });
  on("pointercancel", () => { drag = null; });
  on("pointerleave", event => event.pointerType === "touch" || sayOfSelection());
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

chooser.addEventListener("change", () => change({band: null}, () => !ranks && chosenStep() || view));
pathBox.addEventListener("change", () => change({}));
stepChooser.addEventListener("change", () => change({}, () => chosenStep() || whole));
for (const button of timeline.querySelectorAll("[data-key]")) {
  button.addEventListener("click", () => { KEYS[button.dataset.key](); remember(); });
}
for (const link of document.querySelectorAll(".map a")) {
  link.addEventListener("click", event => {
    event.preventDefault();
    change({band: null, step: null, ...Object.fromEntries(new URLSearchParams(link.hash.slice(1)))}, () => chosenStep() || whole);
    timeline.scrollIntoView();
  });
}
for (const button of document.querySelectorAll("[data-band]")) {
  button.addEventListener("click", () => {
    const {start, end, waiter} = data.bands[button.dataset.band], margin = Math.max(end - start, 1000);
    change({...button.dataset, step: null}, () => [start - margin, end + margin]);
    const index = panels[0].operations.findIndex(span => span.start >= waiter);
    if (index >= 0 && isInView(panels[0], panels[0].operations[index])) select(panels[0], index);
    timeline.scrollIntoView();
    elements[0].focus({preventScroll: true});
  });
}

function restore() {
  const asked = location.hash;
  choose(new URLSearchParams(asked.slice(1)));
  remember();
  if (/from=|step=|gpu=/.test(asked)) timeline.scrollIntoView();
}

restore();
addEventListener("hashchange", restore);
new ResizeObserver(() => panels[0].over.clientWidth !== panels[0].width && requestAnimationFrame(() => pan(0))).observe(timeline);
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => pan(0));
