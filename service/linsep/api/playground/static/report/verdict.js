// The report section on linear separability.

import { createElement } from "../shared/dom.js";
import { formatCount, formatInteger, formatList, formatNumber, quoteText } from "../shared/format.js";
import { formatVerdict, renderCollapsible, renderHint, renderSection, renderTable } from "../shared/widgets.js";

const MAX_UNCOLLAPSED_PAIRS = 6;

export const formatPairName = (pair) => `${pair.positive} vs. ${pair.negative}`;

function describeVerdict({ classes, separable, pairs, certificate, selected, degree = 1 }) {
  const surface = degree === 1 ? "hyperplane" : `polynomial surface of degree ${degree}`;
  let subject = formatList(classes.map(quoteText), 6);
  if (selected) subject += ` using only ${formatList(selected.map(quoteText))}`;
  if (pairs) {
    const separableCount = formatInteger(pairs.filter((pair) => pair.separable).length);
    return `A ${surface} separates ${separableCount} of the ${formatInteger(pairs.length)} pairs of ${subject}.`;
  }
  if (classes.length > 2 && separable !== null) {
    return `${separable ? `A ${surface} separates every` : `No ${surface} separates some`} pair of ${subject}.`;
  }
  if (separable === null)
    return "The service could prove neither that the classes are separable, nor that they are not.";
  if (separable) return `A ${surface} separates ${subject}, with no misclassified row. This is proved exactly.`;
  const consequence = degree === 1 ? ": every linear classifier misclassifies some rows" : "";
  const statement = `No ${surface} separates ${subject}${consequence}.`;
  if (!certificate) return statement;
  return `${statement} This is proved exactly, by a certificate of ${formatCount(certificate.rows.length, "row")}.`;
}

function describeFeatureSelection({ selected, features, search }) {
  const subset = `These ${formatInteger(selected.length)} of the ${formatCount(features.length, "feature")}`;
  return search === "exact"
    ? `${subset} are proved to be the optimal subset.`
    : `${subset} come from a heuristic search, so another subset may be better.`;
}

function describeErrorBound({ objective, lower_bound }) {
  const bound = lower_bound < objective ? `fewer than ${formatNumber(lower_bound)}` : "fewer";
  return `This hyperplane’s training errors total ${formatNumber(objective)}. It is proved that none makes ${bound}.`;
}

function renderPairTable(pairs) {
  const rows = pairs.map((pair) => [formatPairName(pair), formatVerdict(pair.separable)]);
  const table = renderTable("Pairs", ["Pair", "Verdict"], rows);
  return pairs.length > MAX_UNCOLLAPSED_PAIRS ? renderCollapsible("Each pair", table) : table;
}

export function renderVerdictSection(model) {
  if (!model.training) return null;
  const paragraphs = [describeVerdict(model)];
  if (model.separable && model.jointly_separable != null) {
    const outcome = model.jointly_separable ? "can" : "cannot";
    paragraphs.push(`One linear score for each class ${outcome} get every row right. This is proved exactly.`);
  }
  if (model.separable && model.training.errors > 0) {
    paragraphs.push("The model is not that hyperplane, and misclassifies some training rows.");
  }
  if (model.selected) paragraphs.push(describeFeatureSelection(model));
  if (model.lower_bound != null && model.objective > 0) paragraphs.push(describeErrorBound(model));
  const redundantColumns = formatList(model.redundant?.map(quoteText) ?? []);
  return renderSection(
    formatVerdict(model.separable),
    paragraphs.map((text) => createElement("p", {}, text)),
    redundantColumns !== "" &&
      renderHint(`Up to rounding, these are linearly dependent on the other columns: ${redundantColumns}.`),
    model.pairs && renderPairTable(model.pairs),
  );
}
