// Stretches of time, in nanoseconds, and how much of each pixel they cover. A span has a start, an end and a weight.
const COMM = 1; // kinds up to this one are kernels
// The kinds of work are numbered from 0, and the causes after them. These are the script's own.
const [RANGE, OPERATOR, CALL, BLOCKING, WAITING, UNMATCHED, JOB_PATH] = [-1, -2, -3, -4, -5, -6, -7];
const HOST_KINDS = [RANGE, RANGE, RANGE, OPERATOR, CALL, BLOCKING]; // by level

function unpack(packed) {
  let end = 0;
  const summed = (steps, sum = 0) => steps.map(step => sum += step);
  const columns = Object.entries(packed?.columns ?? {}).map(([name, column]) => [name, column.steps ? summed(column.steps) : column]);
  return (packed?.after ?? []).map((after, index) => {
    const span = {start: end + after, end: end += after + packed.length[index], weight: 1};
    for (const [name, column] of columns) span[name] = column.words ? column.words[column.codes[index]] : column[index];
    return span;
  });
}

// Cuts from each span what an earlier one of its group covers already, so that their sum is their union.
function disjoint(spans, group) {
  const reach = new Map();
  return spans.flatMap(span => {
    const start = Math.max(span.start, reach.get(span[group]) ?? -Infinity);
    if (span.end <= start) return [];
    reach.set(span[group], span.end);
    return start === span.start ? span : {...span, start};
  });
}

// A GPU's operations or, where there were too many, its summary, whose columns weigh as much as they are busy.
function spansOf(gpu) {
  const found = {steps: unpack(gpu.steps), path: unpack(gpu.path), operations: unpack(gpu.work)};
  const kindOf = new Map([...data.kinds, ...data.causes].map(({name}, kind) => [name, kind]));
  for (const span of found.path) span.kind = kindOf.get(span.name);
  found.hostSpans = unpack(gpu.host?.spans).map(span => Object.assign(span, {kind: HOST_KINDS[span.level]}));
  if (gpu.work.after) {
    const {operations} = found, rows = gpu.rows.map(() => []);
    for (const span of disjoint(operations, "row")) rows[span.row].push(span);
    return {...found, rows, kernels: operations.filter(span => span.kind <= COMM), lanes: disjoint(operations, gpu.lanes)};
  }
  const {kind, fill, kernels, lanes} = gpu.work, column = (gpu.last - gpu.first) / kernels.length;
  const columns = (weights, kinds) => weights.flatMap((weight, at) => (
    weight ? {start: gpu.first + at * column, end: gpu.first + (at + 1) * column, weight, kind: kinds?.[at]} : []
  ));
  const rows = fill.map((percents, row) => columns(percents.map(share => share / 100), kind[row]));
  return {...found, column, rows, kernels: columns(kernels), lanes: columns(lanes)};
}

const within = (spans, from, to) => spans.filter(span => span.start < to && span.end > from);

// By pixel: the mean weight of the spans that are open in it.
function coverage(spans, from, to, pixels) {
  const cover = new Float64Array(pixels), scale = pixels / (to - from);
  for (const {start, end, weight} of spans) {
    const first = Math.max((start - from) * scale, 0), last = Math.min((end - from) * scale, pixels);
    for (let pixel = Math.floor(first); pixel < last; pixel++) {
      cover[pixel] += weight * (Math.min(last, pixel + 1) - Math.max(first, pixel));
    }
  }
  return cover;
}
