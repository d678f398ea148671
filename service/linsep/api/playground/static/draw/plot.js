// Draws the SVG layer under the points: convex hulls, hyperplanes, slacks and the witness of inseparability.

import { createSvgElement, getElement, setChildren } from "../shared/dom.js";
import { getColorClass } from "../shared/widgets.js";
import {
  addScaled,
  computeConvexHull,
  computeDotProduct,
  computeMarginViolation,
  getClassPositions,
  getLabelSign,
  isMisclassified,
  projectOntoLevelSet,
} from "./geometry.js";
import { COLUMN_COUNT, convertToGrid, getCellSize, getCenter } from "./viewport.js";

// Long enough that both ends of a line lie outside the viewport.
const LINE_HALF_LENGTH_CELLS = 20;

const formatSvgPoints = (positions) => positions.map(convertToGrid).join(" ");

const renderPolygon = (className, positions) =>
  createSvgElement("polygon", { class: className, points: formatSvgPoints(positions) });

const renderLine = (className, positions) =>
  createSvgElement("polyline", { class: className, points: formatSvgPoints(positions) });

function renderHulls(className, points) {
  return ["H", "M"].map((label) => {
    const hull = computeConvexHull(getClassPositions(points, label));
    return renderPolygon(`${className} ${getColorClass(label === "H")}`, hull);
  });
}

/** Returns the two endpoints of a segment of the line a.x - b = `score` that spans the viewport. */
function computeLevelLine(hyperplane, score) {
  const [a1, a2] = hyperplane.a;
  const midpoint = projectOntoLevelSet(hyperplane, getCenter(), score);
  const scale = (LINE_HALF_LENGTH_CELLS * getCellSize()) / Math.hypot(a1, a2);
  return [-scale, scale].map((factor) => addScaled(midpoint, [-a2, a1], factor));
}

function renderSlack(hyperplane, point) {
  const projection = projectOntoLevelSet(hyperplane, point.position, getLabelSign(point) * hyperplane.marginScore);
  return renderLine(`slack ${getColorClass(point.label === "H")}`, [point.position, projection]);
}

function renderMargin(hyperplane, points) {
  const positiveBoundary = computeLevelLine(hyperplane, hyperplane.marginScore);
  const negativeBoundary = computeLevelLine(hyperplane, -hyperplane.marginScore);
  const violatingPoints = points.filter((point) => computeMarginViolation(hyperplane, point) > 0);
  return [
    renderPolygon("margin", [...positiveBoundary, ...negativeBoundary.toReversed()]),
    renderLine("margin-boundary positive", positiveBoundary),
    renderLine("margin-boundary negative", negativeBoundary),
    violatingPoints.map((point) => renderSlack(hyperplane, point)),
  ];
}

function renderCustomHyperplane(hyperplane) {
  const endpoints = computeLevelLine(hyperplane, 0);
  return [renderLine("custom-hyperplane", endpoints), renderLine("custom-hit-area", endpoints)];
}

/** Renders a ring and the row's index. The index is at the top right, unless the plot's border would clip it. */
function renderWitnessPoint({ position, row }) {
  const [cx, cy] = convertToGrid(position);
  const isNearRightBorder = cx > COLUMN_COUNT - 1.4;
  const isNearTopBorder = cy < 0.9;
  const labelAttributes = {
    x: cx + (isNearRightBorder ? -0.38 : 0.38),
    y: cy + (isNearTopBorder ? 0.6 : -0.26),
    "text-anchor": isNearRightBorder ? "end" : "start",
  };
  const ring = createSvgElement("circle", { class: "witness", cx, cy, r: 0.3 });
  return [ring, createSvgElement("text", labelAttributes, row)];
}

function renderWitness({ points, commonPoint }) {
  const [x, y] = convertToGrid(commonPoint);
  return [
    renderHulls("witness-hull", points),
    points.map(renderWitnessPoint),
    createSvgElement("path", { class: "common-point", d: `M${x} ${y - 0.21}l.21 .21-.21 .21-.21-.21z` }),
  ];
}

function renderErrorCross({ position }) {
  const [x, y] = convertToGrid(position);
  return createSvgElement("path", { class: "misclassified", d: `M${x - 0.36} ${y - 0.36}l.72 .72m0-.72l-.72 .72` });
}

/** The margin and the slacks are those of `customHyperplane` if it is set, and otherwise of `optimalHyperplane`. */
export function drawPlot({ points, optimalHyperplane, customHyperplane, witness, minimizesErrorCount }) {
  const hasOptimalLine = optimalHyperplane && computeDotProduct(optimalHyperplane.a, optimalHyperplane.a) > 0;
  const shapes = [renderHulls("hull", points)];
  if (!minimizesErrorCount && (customHyperplane || hasOptimalLine)) {
    shapes.push(renderMargin(customHyperplane ?? optimalHyperplane, points));
  }
  if (hasOptimalLine) shapes.push(renderLine("hyperplane", computeLevelLine(optimalHyperplane, 0)));
  if (customHyperplane) shapes.push(renderCustomHyperplane(customHyperplane));
  if (witness) shapes.push(renderWitness(witness));
  if (minimizesErrorCount && optimalHyperplane) {
    shapes.push(points.filter((point) => isMisclassified(optimalHyperplane, point)).map(renderErrorCross));
  }
  setChildren(getElement("shapes"), shapes);
}
