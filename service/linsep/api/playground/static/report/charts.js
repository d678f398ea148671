// Charts of a column's contribution to a score. Positive values extend up or to the right.

import { createElement, createSvgElement } from "../shared/dom.js";
import { formatSigned } from "../shared/format.js";
import { getColorClass } from "../shared/widgets.js";

// A value below this fraction of the axis limit has no visible bar and may be rounding error, so it is labelled 0.
const MIN_VISIBLE_FRACTION = 0.002;

/** Returns `value` / `axisLimit`, or 0 if both are 0. */
const normalizeValue = (value, axisLimit) => value / axisLimit || 0;

export const renderTickLabels = (className, labels) =>
  createElement(
    `div.${className}`,
    {},
    labels.map((label) => createElement("span", {}, label)),
  );

/** Renders a diverging bar for each [name, value] of `entries`, on an axis from -axisLimit to axisLimit. */
export function renderBarChart(entries, axisLimit) {
  const renderBar = ([name, value]) => {
    const width = `${50 * normalizeValue(Math.abs(value), axisLimit)}%`;
    const bar = createElement(`i.${getColorClass(value > 0)}`, { style: { width } });
    const isVisible = Math.abs(value) > axisLimit * MIN_VISIBLE_FRACTION;
    return createElement(
      "li",
      {},
      createElement("span", { title: name }, name),
      createElement("div.track", {}, bar),
      createElement("b", {}, formatSigned(isVisible ? value : 0)),
    );
  };
  return createElement("ul.bars", {}, entries.map(renderBar));
}

/** Fills the part of `areaPath` that is above the x-axis, or below it. A nested SVG clips it to that half. */
function renderHalfArea(areaPath, isPositive) {
  const y = isPositive ? -1.1 : 0;
  const clipBox = { y, width: 100, height: 1.1, viewBox: `0 ${y} 100 1.1`, preserveAspectRatio: "none" };
  const area = createSvgElement("path", { d: areaPath, class: "area" });
  return createSvgElement("svg", { ...clipBox, class: getColorClass(isPositive) }, area);
}

/** Renders the polyline through (xs, ys), on a y-axis from -axisLimit to axisLimit. `formatX` labels the x-axis. */
export function renderLineChart(xs, ys, axisLimit, formatX) {
  const minX = xs[0];
  const maxX = xs.at(-1);
  const vertices = xs.map((x, index) => [(100 * (x - minX)) / (maxX - minX), normalizeValue(-ys[index], axisLimit)]);
  const areaPath = `M0,0L${vertices.join("L")}L100,0z`;
  const label = `From ${formatSigned(ys[0])} at ${formatX(minX)} to ${formatSigned(ys.at(-1))} at ${formatX(maxX)}`;
  const svg = createSvgElement(
    "svg",
    { viewBox: "0 -1.1 100 2.2", preserveAspectRatio: "none", role: "img", "aria-label": label },
    renderHalfArea(areaPath, true),
    renderHalfArea(areaPath, false),
    createSvgElement("path", { d: "M0,0H100", class: "zero" }),
    createSvgElement("polyline", { points: vertices.join(" ") }),
  );
  return createElement(
    "div.curve",
    {},
    svg,
    renderTickLabels("y-axis", [axisLimit, 0, -axisLimit].map(formatSigned)),
    renderTickLabels("x-axis", [minX, (minX + maxX) / 2, maxX].map(formatX)),
  );
}
