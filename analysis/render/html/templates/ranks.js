// A job's ranks on one clock: the work of each, its collectives as waiting and transfer, and the critical path.
class Ranks extends Lanes {
  constructor(element, gpus, names, paints) {
    super(element, paints);
    const order = new Intl.Collator("en", {numeric: true});
    this.ranks = gpus.map((gpu, at) => ({gpu, name: names[at]})).sort((one, other) => order.compare(one.name, other.name));
    for (const rank of this.ranks) {
      const spans = rank.gpu.spans ??= spansOf(rank.gpu), work = spans.operations.filter(span => span.kind !== COMM);
      const summary = spans.rows.flat().filter(span => span.kind !== COMM).sort((one, other) => one.start - other.start || other.weight - one.weight);
      rank.work = {...this.row(rank.name, "rank"), spans: disjoint(spans.column ? summary : work, "all")};
      rank.parts = unpack(rank.gpu.collectives).flatMap(partsOfCollective);
      rank.collectives = {...this.row("", "rank collectives"), spans: disjoint(rank.parts, "all")};
    }
    this.legs = this.ranks.flatMap(rank => unpack(rank.gpu.legs).map(leg => ({...leg, row: rank.work}))).sort((one, other) => one.place - other.place);
    this.legs = this.legs.filter((leg, at) => leg.place !== this.legs[at - 1]?.place); // a process's GPUs share its legs
    this.addAxis();
  }

  draw(from, to, chosen) {
    this.frame(from, to);
    for (const {gpu, name, work, collectives} of this.ranks) {
      for (const [start, end] of gpu.window ? [[this.from, gpu.window[0]], [gpu.window[1], this.to]] : []) {
        if (start >= end) continue;
        const height = work.element.offsetHeight + collectives.element.offsetHeight;
        Object.assign(this.box("outside", {start, end}).style, {top: `${work.element.offsetTop}px`, height: `${height}px`});
      }
      work.element.classList.toggle("current", name === chosen);
      for (const row of [work, collectives]) this.drawSpans(row.canvas, row.spans);
    }
    // The line breaks where the path is in a rank that is not drawn.
    const runs = [];
    this.legs.forEach((leg, at) => {
      if (leg.end < this.from || leg.start > this.to) return;
      if (!runs.length || this.legs[at - 1].place !== leg.place - 1) runs.push([]);
      runs.at(-1).push([leg.start, leg.row], [leg.end, leg.row]);
    });
    for (const points of runs) this.line("job-path", points);
    if (runs.length) this.kindsDrawn.add(JOB_PATH);
    this.drawAxis();
  }

  rankAt(event) {
    return this.ranks.find(rank => [rank.work, rank.collectives].some(isUnder(event)));
  }

  tipAt(event) {
    const rank = this.rankAt(event), span = rank && this.spanAt(isUnder(event)(rank.work) ? rank.work.spans : rank.parts, event.clientX);
    return span ? `${rank.name}: ${span.name ?? this.paints.get(span.kind).description}\n${when(span)}` : "";
  }
}

function partsOfCollective({start, end, wait}) {
  if (wait < 0) return {start, end, weight: 1, kind: UNMATCHED};
  const parts = [{start, end: start + wait, kind: WAITING, name: "waiting"}, {start: start + wait, end, kind: COMM, name: "transfer"}];
  return parts.filter(part => part.end > part.start).map(part => ({...part, weight: 1}));
}
