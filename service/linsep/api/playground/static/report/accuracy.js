// The head of the report: the prediction target and the cross-validated accuracy.

import { createElement } from "../shared/dom.js";
import { formatCount, formatInteger, formatList, formatPercent, quoteText, sumValues } from "../shared/format.js";
import { formatColumnName } from "../shared/options.js";
import { renderMetrics } from "../shared/widgets.js";

/** Describes the accuracy of always predicting the majority class. Returns null if it is not available. */
function describeBaseline({ classes, options, cross_validation: { confusion } }) {
  if (!confusion || options?.weights) return null;
  const classSizes = confusion.map(sumValues);
  const majoritySize = Math.max(...classSizes);
  const majorityClass = classes[classSizes.indexOf(majoritySize)];
  const accuracy = majoritySize / sumValues(classSizes);
  return `Always predicting the majority class, ${quoteText(majorityClass)}, gets ${formatPercent(accuracy)}.`;
}

function describeAuc({ positive, cross_validation: { auc } }) {
  if (auc === undefined || positive === null) return null;
  return `The AUC is ${formatPercent(auc)}: how often a ${quoteText(positive)} row outscores a row of the other class.`;
}

/** Returns { headline, description }. */
function describeAccuracy(model) {
  const { training, cross_validation: validation } = model;
  if (validation) {
    const sentences = ["Estimated by cross-validation.", describeBaseline(model), describeAuc(model)];
    return {
      headline: `${formatPercent(validation.accuracy)} accuracy on held-out rows`,
      description: sentences.filter(Boolean).join(" "),
    };
  }
  if (!training) {
    return {
      headline: "An imported model",
      description: "The service has not seen its training data, so its accuracy is unknown.",
    };
  }
  const correctCount = formatInteger(training.rows - training.errors);
  return {
    headline: "Not cross-validated",
    description:
      `It classifies ${correctCount} of its ${formatCount(training.rows, "training row")} correctly. ` +
      "Its accuracy on new rows is probably lower.",
  };
}

export function renderAccuracySummary(model) {
  const { name, label, classes, training, features, selected, cross_validation: validation } = model;
  const { headline, description } = describeAccuracy(model);
  const labelName = label === null ? "the label" : formatColumnName(label);
  const target = `Predicts ${labelName}: ${formatList(classes.map(quoteText), 6, "disjunction")}`;
  const featureCount = formatInteger(features.length);
  return createElement(
    "div.summary",
    {},
    createElement("p.subject", {}, name && [createElement("strong", {}, name), " · "], target),
    createElement("h2", {}, headline),
    createElement("p", {}, description),
    renderMetrics(
      training && ["Rows", formatInteger(training.rows)],
      ["Features", selected ? `${formatInteger(selected.length)} of ${featureCount}` : featureCount],
      validation && ["Balanced accuracy", formatPercent(validation.balanced_accuracy)],
      validation && training && ["Training accuracy", formatPercent(1 - training.errors / training.rows)],
    ),
  );
}
