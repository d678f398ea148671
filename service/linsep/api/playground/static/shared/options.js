// Serialization and description of API options. A fix is an object of options that resolves a problem or a note.

import { formatList, quoteText } from "./format.js";

/** Serializes an option value. An array is comma-separated, or JSON if that would be ambiguous. */
export function serializeOption(value) {
  if (!Array.isArray(value)) return String(value);
  const isAmbiguous = value.some((item) => /^$|^\[|,/.test(item));
  return isAmbiguous ? JSON.stringify(value) : value.join(",");
}

export function parseListOption(text) {
  try {
    if (text.startsWith("[")) return JSON.parse(text).map(String);
  } catch {
    // Not JSON: the bracket is part of the first name.
  }
  return text ? text.split(",") : [];
}

/** Formats a query string. Commas and semicolons stay unescaped for readability. */
export const formatQuery = (query) => String(new URLSearchParams(query)).replace(/%2C|%3B/g, decodeURIComponent);

/** Returns a copy of `query` in which the options of `overrides` are set. */
export function mergeOptions(query, overrides) {
  const merged = new URLSearchParams(query);
  for (const [name, value] of Object.entries(overrides)) merged.set(name, serializeOption(value));
  return merged;
}

/** Formats a column for use in a sentence. The API identifies an unnamed column by its number. */
export const formatColumnName = (column) => (typeof column === "number" ? `column ${column}` : quoteText(column));

export const formatColumnTitle = (column) => (typeof column === "number" ? `Column ${column}` : column);

const formatColumns = (columns) => formatList(columns.map(formatColumnName), 4);

const OPTION_DESCRIPTIONS = {
  label: (column) => `use ${formatColumnName(column)} as the label`,
  ignore: (columns) => `ignore ${formatColumns(columns)}`,
  features: (columns) => `use only ${formatColumns(columns)}`,
  categorical: (columns) => `read ${formatColumns(columns.filter((column) => column !== "auto"))} as categorical`,
  missing: (policy) => `${policy} rows with missing values`,
  missing_values: (markers) => `read ${formatList(markers.map(quoteText).toReversed(), 4)} as missing values`,
  header: (hasHeader) => `read the first line as ${hasHeader ? "a header" : "data"}`,
  index: (hasIndex) => `${hasIndex ? "ignore" : "use"} the first column`,
  sheet: (name) => `read the sheet ${quoteText(name)}`,
  decimal: (separator) => `read a ${separator} as the decimal separator`,
  spelling: () => "treat each spelling as a separate category",
  method: (name) => `use the method ${name}`,
  unknown: (policy) => (policy === "skip" ? "skip those rows" : "use the average for those values"),
};

function describeOption([name, value]) {
  return OPTION_DESCRIPTIONS[name]?.(value) ?? `set ${name}=${serializeOption(value)}`;
}

export function describeFix(fix) {
  const description = Object.entries(fix).map(describeOption).join(", and ");
  return description.replace(/^./, (letter) => letter.toUpperCase());
}
