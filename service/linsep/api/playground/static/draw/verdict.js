// Shows the separability verdict of the drawn points, with its certificate, metrics and notes.

import { createElement, getElement, setChildren, setText } from "../shared/dom.js";
import { formatCount, formatEquation, formatList, formatNumber, formatPosition } from "../shared/format.js";
import { renderFixButtons, renderProblem } from "../shared/problems.js";
import { formatVerdict, renderMetrics } from "../shared/widgets.js";
import { METHODS } from "./methods.js";

// Messages by note code. The other codes concern tables or held-out rows, and are not shown.
const NOTE_MESSAGES = {
  "zero-plane": () =>
    "No line is drawn, because a = 0 is optimal. This method weights all points equally, and no line has a lower " +
    "objective than predicting one class for all. The method robust weights the two classes equally, and avoids that.",
  "equal-means": () => "H and M have the same mean, so no line has a lower objective than a = 0.",
  "conflicting-duplicates": ({ rows }) =>
    `Rows ${rows[0]} and ${rows[1]} have the same coordinates, so one must be misclassified.`,
  "high-dimension": () => "So few points are nearly always separable, whatever their classes. Add some more.",
  "not-optimal": () => "The optimum is beyond floating-point precision. This is the best hyperplane that was found.",
  "thin-gap": () => "The margin is too small for floating-point precision. Move a point slightly.",
};
const NOTE_FIXES = { "zero-plane": [{ method: "robust" }] };

function showSummary(headline, ...details) {
  setText(getElement("headline"), headline);
  setChildren(getElement("verdict-details"), details);
}

function describeCertificate({ separable, separation, certificate }) {
  if (separable === null) return "The service could prove neither verdict.";
  if (separable)
    return "The certificate is a hyperplane with all of H strictly on one side, and all of M on the other.";
  const boundaryRemark = separation === "quasi-complete" ? " The hulls only touch." : "";
  return (
    `The certificate is rows ${formatList(certificate.rows)}. The point ${formatPosition(certificate.point)} is in ` +
    `the convex hulls of both classes, so no hyperplane separates them.${boundaryRemark}`
  );
}

function renderSolutionMetrics({ model, optimum }) {
  if (!model) return optimum != null && renderMetrics(["Optimum", formatNumber(optimum)], ["Hyperplane", "none"]);
  const { objective, lower_bound = objective, margin, training, hyperplane } = model;
  return renderMetrics(
    [lower_bound < objective ? "Best found" : "Optimum", formatNumber(objective)],
    margin === null ? ["Errors", training.errors] : ["Margin", formatNumber(margin)],
    ["Hyperplane", hyperplane.a.some(Boolean) ? formatEquation(hyperplane) : "none"],
  );
}

const describeErrorBound = ({ objective, lower_bound }) =>
  `It misclassifies ${formatCount(objective, "point")}, crossed out. ` +
  `It is proved that no line misclassifies fewer than ${lower_bound}.`;

/** Returns the notes to show, each as { message, fixes }. */
function collectNotes({ method, verdict, model, notSeparableProblem }) {
  const { notSeparableMessage, minimizesErrorCount } = METHODS[method];
  const notes = [];
  if (notSeparableProblem && verdict.separable === false) {
    notes.push({ message: notSeparableMessage, fixes: notSeparableProblem.fixes });
  }
  if (minimizesErrorCount && model.objective > 0) notes.push({ message: describeErrorBound(model) });
  for (const note of (model ?? verdict).notes) {
    if (!Object.hasOwn(NOTE_MESSAGES, note.code)) continue;
    notes.push({ message: NOTE_MESSAGES[note.code](note), fixes: NOTE_FIXES[note.code] });
  }
  return notes;
}

export function showEmptyClasses(labels) {
  const message = `A fit requires both classes. Choose “Add ${labels[0]}” and click the plot, or load an example.`;
  showSummary(`Add a point of ${labels.join(" and one of ")}`, createElement("p", {}, message));
}

/** `retry()` repeats a failed request, and `applyFix(fix)` handles the fix buttons of the notes. */
export function showVerdict(solution, { retry, applyFix }) {
  const { problem, verdict } = solution;
  if (problem) {
    showSummary("Request failed", renderProblem(problem, { retry }));
    return;
  }
  const renderNote = ({ message, fixes }) =>
    createElement("li", {}, createElement("p", {}, message), renderFixButtons(fixes, applyFix));
  showSummary(
    formatVerdict(verdict.separable),
    createElement("p", {}, describeCertificate(verdict)),
    renderSolutionMetrics(solution),
    createElement("ul.notes", {}, collectNotes(solution).map(renderNote)),
  );
}
