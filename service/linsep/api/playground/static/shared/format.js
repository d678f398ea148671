// Formatting of numbers and lists for display.

/** Formats `value` with 4 significant digits, or in scientific notation if it is very small or very large. */
export function formatNumber(value) {
  const magnitude = Math.abs(value);
  const isScientific = magnitude > 0 && (magnitude < 1e-4 || magnitude >= 1e7);
  const text = isScientific ? value.toExponential(2) : String(Number(value.toPrecision(4)));
  return text.replaceAll("-", "−");
}

export const formatInteger = (value) => value.toLocaleString("en");

export const formatCount = (count, noun) => `${formatInteger(count)} ${noun}${count === 1 ? "" : "s"}`;

/** Never rounds to 0% or 100%, which would imply certainty. */
export function formatPercent(fraction) {
  if (fraction > 0 && fraction < 0.001) return "under 0.1%";
  if (fraction < 1 && fraction > 0.999) return "over 99.9%";
  return `${Number((100 * fraction).toFixed(1))}%`;
}

/** Formats `value` with its sign and 2 significant digits. */
export const formatSigned = (value) => `${value > 0 ? "+" : ""}${formatNumber(Number(value.toPrecision(2)))}`;

export const quoteText = (text) => `“${text}”`;

export const formatPosition = (position) => `(${position.map(formatNumber).join(",\u00a0")})`;

/** Formats a.x = b in two dimensions. A coefficient at the level of rounding error is shown as 0. */
export function formatEquation({ a, b }) {
  const [a1, a2] = a.map((coefficient) => (Math.abs(coefficient) < 1e-12 * Math.hypot(...a) ? 0 : coefficient));
  return `${formatNumber(a1)} x₁ ${a2 < 0 ? "−" : "+"} ${formatNumber(Math.abs(a2))} x₂ = ${formatNumber(b)}`;
}

/** Joins the first `maxItems` items, followed by the count of the rest. `type` is that of Intl.ListFormat. */
export function formatList(items, maxItems = 12, type = "conjunction") {
  const parts = items.slice(0, maxItems).map(String);
  if (items.length > maxItems) parts.push(`${formatInteger(items.length - maxItems)} more`);
  return new Intl.ListFormat("en-GB", { type }).format(parts);
}

export const sumValues = (values) => values.reduce((total, value) => total + value, 0);
