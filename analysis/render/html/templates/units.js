// Times and shares, spelt as in the terminal.
const UNITS = [["s", 1e9], ["ms", 1e6], ["µs", 1e3], ["ns", 1]];
const unitOf = ns => UNITS.find(([, size]) => ns / size >= 0.9995) ?? UNITS[3];

function duration(ns) {
  const [unit, size] = unitOf(ns), value = ns / size;
  return `${value.toFixed(size === 1 || value >= 99.95 ? 0 : value >= 9.995 ? 1 : 2)} ${unit}`;
}

// A place on the axis, with as many digits as tell it from one that is `apart` away.
function moment(ns, apart) {
  const [unit, size] = unitOf(ns), digits = Math.max(Math.ceil(Math.log10(size / apart) - 1e-9), 0);
  return `${Number((ns / size).toFixed(digits))} ${unit}`;
}

function percent(share) {
  if (share > 0 && share < 0.0005) return "<0.1%";
  return share >= 0.9995 && share < 1 - 1e-9 ? ">99.9%" : `${(100 * share).toFixed(1)}%`;
}
