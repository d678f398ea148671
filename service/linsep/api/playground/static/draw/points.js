// The points of the classes H and M, and the controls that add, move and remove them.

import { getElement, setChildren } from "../shared/dom.js";
import { renderMarker } from "../shared/widgets.js";
import { createHandle, isDragEnd, positionHandle } from "./handle.js";
import { getBounds, getPointerPosition, snapPosition } from "./viewport.js";

const FOCUS_OFFSETS_BY_KEY = { n: 1, p: -1 };

const plot = getElement("plot");
const form = getElement("point-form");
/** Each is { label, position, handle }. H precedes M, so that a point's index is its row index in API responses. */
let points = [];
let listeners;

/** Returns "H", "M" or "remove". */
const getSelectedTool = () => getElement("tools").querySelector(":checked").value;

/** Returns a snapshot, which later edits do not modify. */
export const getPoints = () => points.map(({ label, position }) => ({ label, position }));

/** `onChange()` follows each edit. `onFocus(row)` receives the index of the focused point, or null on blur. */
export function setPointListeners({ onChange, onFocus }) {
  listeners = { onChange, onFocus };
}

export function setPoints({ H, M }) {
  points = [...H.map((position) => createPoint("H", position)), ...M.map((position) => createPoint("M", position))];
  const handles = points.map((point) => point.handle);
  setChildren(getElement("points"), handles);
  const { min, max } = getBounds();
  [form.x, form.y].forEach((input, axis) => Object.assign(input, { min: min[axis], max: max[axis] }));
  updateHandles();
}

function updateHandles() {
  points.forEach((point, row) => positionHandle(point.handle, `Row ${row}: ${point.label}`, point.position));
  const hasTabStop = points.some((point) => point.handle.tabIndex === 0);
  if (points.length > 0 && !hasTabStop) points[0].handle.tabIndex = 0;
  listeners.onChange();
}

function handlePointKeyDown(point, event) {
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  const offset = FOCUS_OFFSETS_BY_KEY[event.key.toLowerCase()];
  if (offset) points.at((points.indexOf(point) + offset) % points.length).handle.focus();
  if (event.key === "Delete" || event.key === "Backspace") removePoint(point);
}

function createPoint(label, position) {
  const handle = createHandle("point", {
    getPosition: () => point.position,
    onMove: (newPosition) => {
      point.position = newPosition;
      updateHandles();
    },
    canDrag: () => getSelectedTool() !== "remove",
  });
  const point = { label, position, handle };
  setChildren(handle, renderMarker(label === "H"));
  handle.tabIndex = -1;
  handle.onclick = (event) => {
    if (getSelectedTool() === "remove" && !isDragEnd(event)) removePoint(point);
  };
  handle.onblur = () => listeners.onFocus(null);
  handle.onfocus = () => {
    // Roving tabindex: all points share one tab stop.
    for (const other of points) other.handle.tabIndex = other === point ? 0 : -1;
    listeners.onFocus(points.indexOf(point));
  };
  handle.addEventListener("keydown", (event) => handlePointKeyDown(point, event));
  return point;
}

function addPoint(label, position) {
  const point = createPoint(label, position);
  const row = label === "H" ? points.findLastIndex((other) => other.label === "H") + 1 : points.length;
  getElement("points").insertBefore(point.handle, points[row]?.handle ?? null);
  points.splice(row, 0, point);
  updateHandles();
  return point;
}

function removePoint(point) {
  const row = points.indexOf(point);
  points.splice(row, 1);
  const adjacentPoint = points[row] ?? points.at(-1);
  const focusTarget = adjacentPoint?.handle ?? plot;
  focusTarget.focus({ preventScroll: true });
  point.handle.remove();
  updateHandles();
}

plot.onclick = (event) => {
  if (event.target.closest(".handle") || getSelectedTool() === "remove" || isDragEnd(event)) return;
  const point = addPoint(getSelectedTool(), snapPosition(getPointerPosition(event)));
  point.handle.focus({ preventScroll: true });
};

form.onsubmit = (event) => {
  event.preventDefault();
  addPoint(getSelectedTool(), [form.x.valueAsNumber, form.y.valueAsNumber]);
};

getElement("tools").onchange = () => {
  const submitButton = form.querySelector("button");
  submitButton.disabled = getSelectedTool() === "remove";
  submitButton.textContent = submitButton.disabled ? "Add" : `Add to ${getSelectedTool()}`;
};
