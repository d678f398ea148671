// Two-dimensional geometry. A position is [x, y], and a point is { label, position } with label "H" or "M".
// A hyperplane is { a, b, marginScore }: the score of x is a.x - b, and is ±marginScore on the margin boundaries.

const RELATIVE_TOLERANCE = 1e-7;

export const computeDotProduct = ([x1, y1], [x2, y2]) => x1 * x2 + y1 * y2;

/** Returns position + factor * direction. */
export const addScaled = ([x, y], [dx, dy], factor) => [x + factor * dx, y + factor * dy];

export const subtractVectors = ([x1, y1], [x2, y2]) => [x1 - x2, y1 - y2];

export const isSamePosition = ([x1, y1], [x2, y2]) => x1 === x2 && y1 === y2;

export const getLabelSign = (point) => (point.label === "H" ? 1 : -1);

export const getClassPositions = (points, label) =>
  points.filter((point) => point.label === label).map((point) => point.position);

const computeScore = ({ a, b }, position) => computeDotProduct(a, position) - b;

/** Returns the orthogonal projection of `position` onto the line a.x - b = `score`. */
export function projectOntoLevelSet(hyperplane, position, score) {
  const { a } = hyperplane;
  return addScaled(position, a, (score - computeScore(hyperplane, position)) / computeDotProduct(a, a));
}

/** Returns y (a.x - b), where y is 1 for H and -1 for M. */
export const computeFunctionalMargin = (hyperplane, point) =>
  getLabelSign(point) * computeScore(hyperplane, point.position);

export function isMisclassified(hyperplane, point) {
  const predictedLabel = computeScore(hyperplane, point.position) > 0 ? "H" : "M";
  return predictedLabel !== point.label;
}

export const countErrors = (hyperplane, points) => points.filter((point) => isMisclassified(hyperplane, point)).length;

/** Returns marginScore - y (a.x - b), or exactly 0 within tolerance. Its positive part is the hinge loss. */
export function computeMarginViolation(hyperplane, point) {
  const violation = hyperplane.marginScore - computeFunctionalMargin(hyperplane, point);
  return Math.abs(violation) < RELATIVE_TOLERANCE * hyperplane.marginScore ? 0 : violation;
}

/** Returns the cross product (p - o) x (q - o), which is positive if o, p, q is a counterclockwise turn. */
const computeOrientation = (o, p, q) => (p[0] - o[0]) * (q[1] - o[1]) - (p[1] - o[1]) * (q[0] - o[0]);

/** Returns the lower hull of ascending positions, or the upper hull of descending ones, without its last vertex. */
function computeHalfHull(sortedPositions) {
  const chain = [];
  for (const position of sortedPositions) {
    while (chain.length > 1 && computeOrientation(chain.at(-2), chain.at(-1), position) <= 0) chain.pop();
    chain.push(position);
  }
  return chain.slice(0, -1);
}

/** Returns the vertices of the convex hull, counterclockwise, by Andrew's monotone chain algorithm. */
export function computeConvexHull(positions) {
  const sorted = positions.toSorted((p, q) => p[0] - q[0] || p[1] - q[1]);
  return [...computeHalfHull(sorted), ...computeHalfHull(sorted.toReversed())];
}
