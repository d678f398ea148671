// Fetches the fit, the verdict and the linear program of the drawn points.
// An input is { points, sets, method }, where `sets` is the request body, { H, M }.

import { callApi } from "../shared/api.js";
import { METHODS } from "./methods.js";

// With standardization, the margin would be maximal in scaled coordinates, and not in those of the plot.
const buildProgramQuery = (method) => ({ method, standardize: false });

export const buildFitRequest = ({ sets, method }) => ({
  path: "fit",
  query: { ...buildProgramQuery(method), store: false },
  json: sets,
});

/** Resolves to { model }, or to { notSeparableProblem } if the method requires separable classes and they are not. */
async function fetchFit(input, signal) {
  try {
    return { model: await callApi(buildFitRequest(input), signal) };
  } catch (problem) {
    if (problem.type !== "not-separable") throw problem;
    return { notSeparableProblem: problem };
  }
}

/** Returns null if there is neither a model nor a proof of inseparability, which makes a = 0 optimal. */
function getOptimalHyperplane(model, verdict, marginScore) {
  if (model?.hyperplane) return { ...model.hyperplane, marginScore };
  return verdict.separable === false ? { a: [0, 0], b: 0, marginScore } : null;
}

/** Returns the certificate's points and a point common to both convex hulls, or null if it lists no rows. */
function getWitness({ certificate }, points) {
  if (!certificate?.rows) return null;
  return { points: certificate.rows.map((row) => ({ ...points[row], row })), commonPoint: certificate.point };
}

export async function fetchSolution(input, signal) {
  const { sets, points, method } = input;
  const { minimizesErrorCount, getMarginScore = () => 1 } = METHODS[method];
  const [{ model, notSeparableProblem }, separability, lpText] = await Promise.all([
    fetchFit(input, signal),
    callApi({ path: "separability", json: sets }, signal),
    minimizesErrorCount ? null : callApi({ path: "lp", query: buildProgramQuery(method), json: sets }, signal),
  ]);
  // A witness is not unique. Prefer the model's, which is the one that the displayed curl command returns.
  const certificate = model?.separable === separability.separable ? model.certificate : null;
  const verdict = { ...separability, certificate: certificate ?? separability.certificate };
  const optimum = (model ?? notSeparableProblem).objective;
  const hyperplane = getOptimalHyperplane(model, verdict, getMarginScore(optimum));
  const witness = getWitness(verdict, points);
  return { model, notSeparableProblem, verdict, lpText, optimum, hyperplane, witness };
}
