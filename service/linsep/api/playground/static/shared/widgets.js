// UI components that several views share.

import { createElement } from "./dom.js";

/** Returns the CSS class that colours the positive or the negative class. */
export const getColorClass = (isPositive) => (isPositive ? "positive" : "negative");

export const renderMarker = (isPositive) => createElement(`i.marker.${getColorClass(isPositive)}`);

export const renderHint = (...content) => createElement("p.hint", {}, content);

export const renderSection = (title, ...content) =>
  createElement("section.stack", { ariaLabel: title }, createElement("h3", {}, title), content);

export function formatVerdict(separable) {
  if (separable === null) return "No verdict";
  return separable ? "Separable" : "Not separable";
}

export const renderButton = (label, onclick, className = "") =>
  createElement("button", { type: "button", onclick, className }, label);

export const renderCollapsible = (title, ...content) =>
  createElement("details", {}, createElement("summary", {}, title), createElement("div.stack", {}, content));

/** Renders [name, value] pairs as a description list. Skips falsy entries. */
export function renderMetrics(...metrics) {
  const renderMetric = ([name, value]) =>
    createElement("div", {}, createElement("dt", {}, name), createElement("dd", {}, value));
  return createElement("dl.metrics", {}, metrics.filter(Boolean).map(renderMetric));
}

function renderTableRow([rowHeader, ...values]) {
  const cells = values.map((value) => createElement("td", {}, value));
  return createElement("tr", {}, createElement("th", { scope: "row" }, rowHeader), cells);
}

/** Renders a scrollable table with the accessible name `name`. The first cell of each row is its header. */
export function renderTable(name, columnHeaders, rows) {
  const headerCells = columnHeaders.map((header) => createElement("th", { scope: "col" }, header));
  const head = createElement("thead", {}, createElement("tr", {}, headerCells));
  const body = createElement("tbody", {}, rows.map(renderTableRow));
  const table = createElement("table", { ariaLabel: name }, head, body);
  return createElement("div.scroll", { tabIndex: 0, role: "group", ariaLabel: name }, table);
}
