// The "Draw points" view: sends the points to the service after each edit, and shows the solution.

import { renderCurlPanel } from "../shared/curl.js";
import { createElement, getElement, setChildren } from "../shared/dom.js";
import {
  computeCustomHyperplane,
  getCustomHyperplaneState,
  setCustomHyperplaneListener,
  setCustomHyperplaneState,
  showCustomObjective,
} from "./custom-hyperplane.js";
import { EMPTY_SCENE, EXAMPLES } from "./examples.js";
import { getClassPositions } from "./geometry.js";
import { METHODS } from "./methods.js";
import { drawPlot } from "./plot.js";
import { getPoints, setPointListeners, setPoints } from "./points.js";
import { setFocusedRow, showProgram } from "./program.js";
import { parseScene, saveScene, stepHistory } from "./scene.js";
import { createScheduler } from "./scheduler.js";
import { buildFitRequest, fetchSolution } from "./solution.js";
import { showEmptyClasses, showVerdict } from "./verdict.js";
import { isInViewport, setViewport } from "./viewport.js";

const view = getElement("draw-view");
const exampleSelect = getElement("example");
const methodSelect = getElement("method");
const scheduler = createScheduler(fetchSolution, showSolution);
let viewportName;
/** The input for the points on screen, or null while a class is empty. */
let currentInput = null;
/** The most recent result, merged with its input. During a drag, that may be older than `currentInput`. */
let solution = {};

const groupByClass = (points) => ({ H: getClassPositions(points, "H"), M: getClassPositions(points, "M") });

const getCurrentScene = () => ({
  viewport: viewportName,
  ...groupByClass(getPoints()),
  method: methodSelect.value,
  customHyperplane: getCustomHyperplaneState(),
});

function applyFix({ method }) {
  methodSelect.value = method;
  requestSolution();
}

function showSolution(newSolution) {
  // Keep the page from shrinking, which would shift a scrolled page under the pointer.
  view.style.minHeight = `${view.offsetHeight}px`;
  solution = newSolution;
  const isStale = solution.points !== currentInput.points;
  getElement("solution").ariaBusy = isStale;
  showVerdict(solution, { retry: requestSolution, applyFix });
  showProgram(solution);
  redrawPlot();
}

function redrawPlot() {
  const { minimizesErrorCount = false } = METHODS[methodSelect.value];
  view.classList.toggle("fewest-errors", minimizesErrorCount);
  drawPlot({
    points: getPoints(),
    optimalHyperplane: solution.hyperplane,
    customHyperplane: computeCustomHyperplane(),
    witness: solution.witness,
    minimizesErrorCount,
  });
  showCustomObjective(solution);
}

function discardSolution() {
  scheduler.discardPending();
  solution = {};
}

/** Returns the name of the example whose points equal `sets`, or "" if there is none. */
function findExampleName(sets) {
  const hasSamePoints = ({ H, M }) => JSON.stringify({ H, M }) === JSON.stringify(sets);
  return Object.keys(EXAMPLES).find((name) => hasSamePoints(EXAMPLES[name])) ?? "";
}

function requestSolution() {
  const points = getPoints();
  const sets = groupByClass(points);
  const emptyClasses = Object.keys(sets).filter((label) => sets[label].length === 0);
  currentInput = emptyClasses.length > 0 ? null : { points, sets, method: methodSelect.value };
  exampleSelect.value = findExampleName(sets);
  getElement("solution").ariaBusy = currentInput !== null;
  setChildren(getElement("method-hint"), METHODS[methodSelect.value].description);
  setChildren(getElement("draw-curl"), currentInput && renderCurlPanel(buildFitRequest(currentInput)));
  if (currentInput) {
    scheduler.enqueueInput(currentInput);
  } else {
    discardSolution();
    showEmptyClasses(emptyClasses);
    showProgram({});
  }
  redrawPlot();
}

function loadScene(scene) {
  discardSolution();
  viewportName = scene.viewport;
  setViewport(viewportName);
  methodSelect.value = scene.method;
  setCustomHyperplaneState(scene.customHyperplane);
  setPoints({ H: scene.H.filter(isInViewport), M: scene.M.filter(isInViewport) });
  saveScene(getCurrentScene());
}

/** `offset` is -1 to undo, and 1 to redo. */
function loadHistoryEntry(offset) {
  const scene = stepHistory(offset);
  if (scene) loadScene(scene);
}

export function showDrawView({ query }) {
  const scene = parseScene(query);
  const hasPoints = query.has("H") || query.has("M");
  const [defaultExample] = Object.values(EXAMPLES);
  loadScene(hasPoints ? scene : { ...scene, ...defaultExample });
}

const renderOptions = (choices) => Object.keys(choices).map((name) => new Option(name));
const examplePlaceholder = createElement("option", { value: "", disabled: true }, "Load an example");
setChildren(methodSelect, renderOptions(METHODS));
setChildren(exampleSelect, examplePlaceholder, renderOptions(EXAMPLES));

methodSelect.onchange = requestSolution;
exampleSelect.onchange = () => loadScene({ ...getCurrentScene(), ...EXAMPLES[exampleSelect.value] });
getElement("slow-retry").onclick = requestSolution;
getElement("clear").onclick = () => loadScene({ ...getCurrentScene(), ...EMPTY_SCENE });
getElement("undo").onclick = () => loadHistoryEntry(-1);
getElement("redo").onclick = () => loadHistoryEntry(1);
addEventListener("keydown", (event) => {
  const isUndoShortcut = (event.ctrlKey || event.metaKey) && event.key.toLowerCase() === "z";
  if (!isUndoShortcut || view.hidden || event.target.matches("[type=number], [type=password]")) return;
  event.preventDefault();
  loadHistoryEntry(event.shiftKey ? 1 : -1);
});
addEventListener("resize", () => {
  view.style.minHeight = "";
});
// Save at the end of each gesture, so that a whole drag is one undo step.
for (const type of ["pointerup", "pointercancel", "click", "keyup", "change", "submit"]) {
  view.addEventListener(type, () => saveScene(getCurrentScene()));
}
setCustomHyperplaneListener(redrawPlot);
setPointListeners({ onChange: requestSolution, onFocus: setFocusedRow });
