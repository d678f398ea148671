// A hyperplane that the user drags, and the comparison of its objective with the optimum.

import { getElement, setChildren } from "../shared/dom.js";
import { formatEquation, formatNumber } from "../shared/format.js";
import { renderHint, renderMetrics } from "../shared/widgets.js";
import { addScaled, computeDotProduct, countErrors, isSamePosition, subtractVectors } from "./geometry.js";
import { createHandle, positionHandle, startDrag } from "./handle.js";
import { METHODS } from "./methods.js";
import { convertFromGrid, getCellSize, isInViewport, snapPosition } from "./viewport.js";

const enabledCheckbox = getElement("custom-enabled");
const marginSlider = getElement("custom-margin");
/** Two distinct positions on the line. H is to the left of the direction from the first to the second. */
let endpoints;
let onChange;

function setEndpoints(positions) {
  if (isSamePosition(...positions)) return;
  endpoints = positions;
  updateControls();
}

const handles = [0, 1].map((index) =>
  createHandle("endpoint", {
    getPosition: () => endpoints[index],
    onMove: (position) => setEndpoints(endpoints.with(index, position)),
  }),
);

function updateControls() {
  getElement("custom-handles").hidden = !enabledCheckbox.checked;
  getElement("custom-controls").hidden = !enabledCheckbox.checked;
  handles.forEach((handle, index) =>
    positionHandle(handle, `Handle ${index + 1} of your hyperplane`, endpoints[index]),
  );
  onChange();
}

export function setCustomHyperplaneListener(listener) {
  onChange = listener;
}

/** Returns a scene's `customHyperplane`: { endpoints, margin }, or null while it is disabled. */
export function getCustomHyperplaneState() {
  return enabledCheckbox.checked ? { endpoints, margin: marginSlider.valueAsNumber } : null;
}

const isValidSegment = (positions) =>
  positions.length === 2 && positions.every(isInViewport) && !isSamePosition(...positions);

export function setCustomHyperplaneState(state) {
  enabledCheckbox.checked = state !== null;
  marginSlider.value = state?.margin ?? marginSlider.defaultValue;
  if (state && isValidSegment(state.endpoints)) endpoints = state.endpoints;
  else endpoints = [convertFromGrid(5.5, 10.5), convertFromGrid(8.5, 1.5)];
  updateControls();
}

/** Returns the hyperplane, scaled so that the score is ±1 on its margin boundaries. Returns null while disabled. */
export function computeCustomHyperplane() {
  if (!enabledCheckbox.checked) return null;
  const [dx, dy] = subtractVectors(endpoints[1], endpoints[0]);
  const scale = 1 / (Math.hypot(dx, dy) * marginSlider.valueAsNumber * getCellSize());
  const a = addScaled([0, 0], [-dy, dx], scale);
  return { a, b: computeDotProduct(a, endpoints[0]), marginScore: 1 };
}

function renderComparison(hyperplane, { points, method, optimum }) {
  return [
    renderMetrics(
      ["Your objective", formatNumber(METHODS[method].computeObjective(hyperplane, points))],
      optimum != null && ["Best possible", formatNumber(optimum)],
      ["Your errors", countErrors(hyperplane, points)],
    ),
    renderHint(
      `Both use the objective of ${method}. Drag the line or its handles to move ${formatEquation(hyperplane)}.`,
    ),
  ];
}

/** Uses the points and the method of `solution`, not those on screen, so that both objectives are of one problem. */
export function showCustomObjective(solution) {
  const hyperplane = computeCustomHyperplane();
  const comparison = hyperplane && solution.verdict && renderComparison(hyperplane, solution);
  setChildren(getElement("custom-objective"), comparison);
}

setChildren(getElement("custom-handles"), handles);
enabledCheckbox.onchange = updateControls;
marginSlider.oninput = updateControls;
getElement("custom-flip").onclick = () => setEndpoints(endpoints.toReversed());
getElement("shapes").onpointerdown = (event) => {
  if (!event.target.matches(".custom-hit-area")) return;
  const initialEndpoints = endpoints;
  // The line's element is replaced on each redraw, so the plot captures the pointer instead.
  startDrag(event, getElement("plot"), (displacement) => {
    const positions = initialEndpoints.map((position) => addScaled(position, displacement, 1));
    if (positions.every(isInViewport)) setEndpoints(positions.map(snapPosition));
  });
};
