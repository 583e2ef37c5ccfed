// Exact fractions, as [numerator, denominator] in BigInts, and what all the scripts share.
// Text goes into the page through textContent alone.
const embedded = JSON.parse(document.getElementById("embedded").textContent);
const count = (n) => n.toLocaleString("en");

function add(parent, tag, text = "", className = "") {
  return parent.appendChild(Object.assign(document.createElement(tag), { textContent: text, className }));
}

// The … of a cut number hangs outside the cell's text, so that the digits line up.
function addNumber(row, text) {
  const cell = add(row, "td", text.replace(/…$/, ""), "number");
  if (text.endsWith("…")) add(cell, "span", "…", "cut");
}

const tenTo = (k) => (k < 0 ? [1n, 10n ** BigInt(-k)] : [10n ** BigInt(k), 1n]);
const times = ([a, b], [c, d]) => [a * c, b * d];
const minus = ([a, b], [c, d]) => [a * d - c * b, b * d];
const size = ([a, b]) => [a < 0n ? -a : a, b];
const compare = (x, y) => Math.sign(Number(minus(x, y)[0]));
const ratio = ([a, b], [c, d]) => (c ? Number((1000n * a * d) / (b * c)) / 1000 : 0);

// From 1/3, 5.1 or 1e-3. Null for anything else.
function fraction(text) {
  const [, top, bottom] = text.match(/^([+-]?\d+)\/(0*[1-9]\d*)$/) ?? [];
  if (top) return [BigInt(top), BigInt(bottom)];
  const [found, whole, decimals = "", power = 0] = text.match(/^([+-]?(?=\.?\d)\d*)(?:\.(\d*))?(?:e([+-]?\d{1,4}))?$/i) ?? [];
  return found ? times([BigInt(whole + decimals), 1n], tenTo(power - decimals.length)) : null;
}

function decade(x) {
  const guess = String(size(x)[0]).length - String(x[1]).length;
  return x[0] ? guess - (compare(size(x), tenTo(guess)) < 0) : 0;
}

// As number_style in text.py.
function numberStyle(values, places = 6) {
  const decades = [...new Set(values.filter(([top]) => top).map(decade))];
  const plain = decades.every((k) => k >= -6 && k < 12);
  const limit = plain ? Math.max(places, 2 - Math.min(...decades)) : 5;
  const scaled = (x, shown) => times(size(x), tenTo(shown - (plain ? 0 : decade(x))));
  const isWhole = ([top, bottom]) => top % bottom === 0n;
  let shown = 0;
  while (shown < limit && !values.every((x) => isWhole(scaled(x, shown)))) shown++;
  return (x) => {
    const [top, bottom] = scaled(x, shown);
    const digits = String(top / bottom).padStart(shown + 1, "0");
    const text = shown ? `${digits.slice(0, -shown)}.${digits.slice(-shown)}` : digits;
    return (x[0] < 0n ? "-" : "") + text + (top % bottom ? "…" : "") + (plain ? "" : `e${decade(x)}`);
  };
}
