// The visible region of the plot, and conversions between its coordinate systems.
// A position is [x, y] in data coordinates. Grid coordinates are the SVG's: [column, row] in cells from the top left.

import { createElement, createSvgElement, getElement, setChildren } from "../shared/dom.js";
import { formatNumber } from "../shared/format.js";

export const VIEWPORTS = {
  wide: { left: -1, bottom: -1, cellSize: 1 },
  close: { left: -1.25, bottom: -0.5, cellSize: 0.25 },
};
export const COLUMN_COUNT = 14;
const ROW_COUNT = 12;
const SNAP_STEPS_PER_CELL = 10;
const PADDING_CELLS = 0.2;
let viewport;

export const getCellSize = () => viewport.cellSize;

export const convertFromGrid = (column, row) => [
  viewport.left + column * viewport.cellSize,
  viewport.bottom + (ROW_COUNT - row) * viewport.cellSize,
];

export const convertToGrid = ([x, y]) => [
  (x - viewport.left) / viewport.cellSize,
  ROW_COUNT - (y - viewport.bottom) / viewport.cellSize,
];

export const getCenter = () => convertFromGrid(COLUMN_COUNT / 2, ROW_COUNT / 2);

/** Rounds to a short decimal, which keeps the linear program readable. */
function roundCoordinate(value) {
  const stepsPerUnit = SNAP_STEPS_PER_CELL / viewport.cellSize;
  return Math.round(value * stepsPerUnit) / stepsPerUnit;
}

/** Returns { min, max }, the corners of the region in which points are allowed. */
export const getBounds = () => ({
  min: convertFromGrid(PADDING_CELLS, ROW_COUNT - PADDING_CELLS).map(roundCoordinate),
  max: convertFromGrid(COLUMN_COUNT - PADDING_CELLS, PADDING_CELLS).map(roundCoordinate),
});

export function isInViewport(position) {
  const { min, max } = getBounds();
  return position.length === 2 && position.every((value, axis) => value >= min[axis] && value <= max[axis]);
}

/** Rounds `position`, and clamps it to the bounds. */
export function snapPosition(position) {
  const { min, max } = getBounds();
  return position.map((value, axis) => Math.min(Math.max(roundCoordinate(value), min[axis]), max[axis]));
}

export function getPointerPosition({ clientX, clientY }) {
  const rect = getElement("plot").getBoundingClientRect();
  const column = (COLUMN_COUNT * (clientX - rect.left)) / rect.width;
  const row = (ROW_COUNT * (clientY - rect.top)) / rect.height;
  return convertFromGrid(column, row);
}

export function convertToCssOffsets(position) {
  const [column, row] = convertToGrid(position);
  return { left: `${(100 * column) / COLUMN_COUNT}%`, top: `${(100 * row) / ROW_COUNT}%` };
}

/** Selects VIEWPORTS[name], and redraws the grid lines and tick labels. */
export function setViewport(name) {
  viewport = VIEWPORTS[name];
  const gridLines = [];
  const tickLabels = [];
  const addGridLine = (value, pathData, tickClass, style) => {
    gridLines.push(createSvgElement("path", { d: pathData, class: value === 0 ? "axis" : "grid-line" }));
    const hasLabel = value % (2 * viewport.cellSize) === 0;
    if (hasLabel) tickLabels.push(createElement(`span.${tickClass}`, { style }, formatNumber(value)));
  };
  for (let column = 1; column < COLUMN_COUNT; column++) {
    const position = convertFromGrid(column, 0);
    addGridLine(position[0], `M${column} 0V${ROW_COUNT}`, "x-tick", { left: convertToCssOffsets(position).left });
  }
  for (let row = 1; row < ROW_COUNT; row++) {
    const position = convertFromGrid(0, row);
    addGridLine(position[1], `M0 ${row}H${COLUMN_COUNT}`, "y-tick", { top: convertToCssOffsets(position).top });
  }
  setChildren(getElement("grid"), gridLines);
  setChildren(getElement("ticks"), tickLabels);
}
