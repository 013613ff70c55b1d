// The selected operation: its outline, and the lines to its launch and to what it waited for.
const isInView = (panel, span) => span.end >= panel.from && span.start <= panel.to;

// The blocking call that its thread sat in just before the launch, if that made up most of its time since the call before.
function callThatHeld(panel, span) {
  const [before, launch] = [panel.hostSpans[span.launch - 1], panel.hostSpans[span.launch]];
  const blocked = launch && before?.kind === BLOCKING && before.thread === launch.thread;
  return blocked && launch.start - before.end < before.end - before.start ? before : undefined;
}

// Gives what to say of it and where, or nothing if it is out of view.
function drawSelection({panel, index}) {
  const span = panel.operations[index], row = panel.laneRows[span.row], launch = panel.hostSpans[span.launch];
  if (!isInView(panel, span)) return undefined;
  const box = panel.box("chosen", span), lane = row.canvas.getBoundingClientRect();
  Object.assign(box.style, {top: `${lane.top - panel.over.getBoundingClientRect().top}px`, height: `${lane.height}px`});
  const ahead = span.behind ? panel.operations[index - span.behind] : undefined, awaited = ahead ?? callThatHeld(panel, span);
  if (launch) panel.line("to-launch", [[launch.start, panel.hostRowOf(launch)], [span.start, row]]);
  if (awaited) panel.line("to-awaited", [[awaited.end, ahead ? panel.laneRows[ahead.row] : panel.hostRowOf(awaited)], [span.start, row]]);
  const words = panel.tip(span) + (awaited ? `\nwaited for ${awaited.name}` : "");
  return [words, Math.max(box.getBoundingClientRect().left, lane.left), panel.laneRows.at(-1).canvas.getBoundingClientRect().bottom - 8];
}

// The next or the previous one. Without a selection, it is the first or the last in view, or else the nearest beyond.
function neighbour(panel, selection, direction) {
  const {operations} = panel;
  if (selection?.panel === panel && isInView(panel, operations[selection.index])) return selection.index + direction;
  return direction > 0 ? operations.findIndex(span => span.end >= panel.from) : operations.findLastIndex(span => span.start <= panel.to);
}
