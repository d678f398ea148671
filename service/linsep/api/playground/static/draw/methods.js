// The methods of the "Draw points" view, with their objective functions.

import { sumValues } from "../shared/format.js";
import { computeFunctionalMargin, computeMarginViolation, countErrors } from "./geometry.js";

const splitByClass = (points) => ["H", "M"].map((label) => points.filter((point) => point.label === label));

const computeHingeLosses = (hyperplane, points) =>
  points.map((point) => Math.max(computeMarginViolation(hyperplane, point), 0));

function computeRobustObjective(hyperplane, points) {
  const meanLosses = splitByClass(points).map(
    (classPoints) => sumValues(computeHingeLosses(hyperplane, classPoints)) / classPoints.length,
  );
  return sumValues(meanLosses);
}

/** Returns (max over M of a.x) - (min over H of a.x), with `a` scaled to a maximum absolute coefficient of 1. */
function computeGapObjective(hyperplane, points) {
  const minMargins = splitByClass(points).map((classPoints) =>
    Math.min(...classPoints.map((point) => computeFunctionalMargin(hyperplane, point))),
  );
  return -sumValues(minMargins) / Math.max(...hyperplane.a.map(Math.abs));
}

/**
 * - `computeObjective(hyperplane, points)` evaluates the objective at any hyperplane.
 * - `getSlackName(row)` returns the name of the row's slack variable in the /lp text.
 * - `getMarginScore(optimum)` returns the score on the margin boundary of H. The default is 1.
 * - `notSeparableMessage` explains the optimum on inseparable classes, for a method that requires separable ones.
 */
export const METHODS = {
  robust: {
    description: "Minimize the mean hinge loss (slack) of H plus that of M.",
    computeObjective: computeRobustObjective,
    getSlackName: (row) => `t${row}`,
  },
  perceptron: {
    description: "Minimize the total hinge loss (slack).",
    computeObjective: (hyperplane, points) => sumValues(computeHingeLosses(hyperplane, points)),
    getSlackName: (row) => `t${row}`,
  },
  artificial: {
    description: "Minimize one slack variable that all rows share.",
    computeObjective: (hyperplane, points) => Math.max(...computeHingeLosses(hyperplane, points)),
    getSlackName: () => "t",
    notSeparableMessage: "A separating hyperplane would give t = 0. The optimum is a = 0 with t = 1, so none exists.",
  },
  gap: {
    description: "Maximize the margin, with each coefficient between −1 and 1.",
    computeObjective: computeGapObjective,
    getMarginScore: (optimum) => -optimum / 2,
    notSeparableMessage:
      "A separating hyperplane would have a negative objective. The optimum is a = 0, so none exists.",
  },
  "fewest-errors": {
    description: "Minimize the number of misclassified points.",
    computeObjective: countErrors,
    minimizesErrorCount: true,
  },
};
