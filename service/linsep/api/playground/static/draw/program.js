// Shows the linear program from /lp, with its tight constraints highlighted.

import { createElement, getElement, setChildren } from "../shared/dom.js";
import { formatNumber, formatPosition } from "../shared/format.js";
import { renderMarker } from "../shared/widgets.js";
import { computeMarginViolation, isMisclassified } from "./geometry.js";
import { METHODS } from "./methods.js";

const programElement = getElement("program");
let focusedRow = null;

/**
 * Yields { text, row } for each statement of `lpText`, with continuation lines joined and comments skipped.
 * `row` is the index of a constraint's point, or null for any other statement.
 */
function* parseStatements(lpText) {
  for (const text of lpText.replaceAll("\n   ", " ").split("\n")) {
    if (!text || text.startsWith("\\")) continue;
    const match = /^ row(\d+):/.exec(text);
    yield { text, row: match ? Number(match[1]) : null };
  }
}

/** Highlights the constraint if `annotation` is not null. */
const renderConstraint = (text, row, point, annotation) =>
  createElement(
    `div.constraint.${annotation ? "tight" : "inactive"}`,
    { id: `row-${row}` },
    renderMarker(point.label === "H"),
    createElement("span", {}, text.trim()),
    annotation && createElement("em", {}, annotation),
  );

/** Renders the objective, a bound or a section keyword. */
function renderStatement(text) {
  if (text.startsWith(" cost:")) return createElement("div.objective", { tabIndex: 0, title: "Click to expand" }, text);
  return createElement(text.startsWith(" ") ? "div" : "div.keyword", {}, text);
}

function renderLinearProgram({ lpText, points, hyperplane, method }) {
  const getAnnotation = (row) => {
    if (!hyperplane) return null;
    const violation = computeMarginViolation(hyperplane, points[row]);
    if (violation > 0) return `tight, ${METHODS[method].getSlackName(row)} = ${formatNumber(violation)}`;
    return violation === 0 ? "tight" : null;
  };
  return [...parseStatements(lpText)].map(({ text, row }) =>
    row === null ? renderStatement(text) : renderConstraint(text, row, points[row], getAnnotation(row)),
  );
}

/** Renders the problem of fewest-errors, which is not a linear program and has no /lp text. */
function renderErrorCountProgram({ points, hyperplane }) {
  const constraints = points.map((point, row) => {
    const text = `row${row}: ${formatPosition(point.position)} is on the side of ${point.label}`;
    const annotation = hyperplane && isMisclassified(hyperplane, point) ? "misclassified" : null;
    return renderConstraint(text, row, point, annotation);
  });
  return [["Minimize", " the number of misclassified rows", "Subject To"].map(renderStatement), constraints];
}

function renderProgram(solution) {
  if (!solution.verdict) return null;
  if (METHODS[solution.method].minimizesErrorCount) return renderErrorCountProgram(solution);
  return renderLinearProgram(solution);
}

export function showProgram(solution) {
  setChildren(programElement, renderProgram(solution));
  setFocusedRow(focusedRow);
}

/** Outlines the constraint of `row`, and scrolls it into view. Null clears the outline. */
export function setFocusedRow(row) {
  focusedRow = row;
  programElement.querySelector(".focused")?.classList.remove("focused");
  const constraint = getElement(`row-${row}`);
  if (!constraint?.offsetParent) return;
  constraint.classList.add("focused");
  // scrollIntoView would also scroll the page, which would move the plot during a drag.
  const minScrollTop = constraint.offsetTop + 2 * constraint.offsetHeight - programElement.clientHeight;
  const maxScrollTop = constraint.offsetTop - constraint.offsetHeight;
  programElement.scrollTop = Math.min(Math.max(programElement.scrollTop, minScrollTop), maxScrollTop);
}
