// The report section that predicts one row from a form, or all rows of a file.

import { callApi } from "../shared/api.js";
import { renderCurlPanel } from "../shared/curl.js";
import { createElement } from "../shared/dom.js";
import { formatNumber, formatPercent, quoteText } from "../shared/format.js";
import { clearRegion, loadRegion } from "../shared/regions.js";
import { renderHint, renderMetrics, renderSection } from "../shared/widgets.js";
import { renderBarChart } from "./charts.js";
import { formatDate, getInputColumns } from "./columns.js";
import { renderPredictFileButton } from "./predict-file.js";

const MAX_FIELD_COUNT = 60;
const MAX_REASON_COUNT = 6;
const MAX_CLASS_COUNT = 5;

function createSelectField(choices, defaultIndex) {
  const options = choices.map((choice) => new Option(choice ?? "missing"));
  const element = createElement("select", {}, options);
  if (defaultIndex !== undefined) element.selectedIndex = defaultIndex;
  return { element, getValue: () => choices[element.selectedIndex] };
}

function createTextField() {
  const element = createElement("input", { type: "text" });
  return { element, getValue: () => element.value };
}

function createInputField({ allowsMissing, isDate, unit }, mean) {
  const element = createElement("input", { type: isDate ? "date" : "number", step: "any", required: !allowsMissing });
  if (mean !== undefined) element.value = isDate ? formatDate(mean) : Number(mean.toPrecision(3));
  const getValue = () => {
    if (element.value === "") return null;
    // Without its sign, a percentage of at most 1 could be a fraction.
    if (unit === "%") return `${element.value}%`;
    return isDate ? element.value : element.valueAsNumber;
  };
  return { element, getValue };
}

/** Returns { element, getValue } for `column`. With `featureMeans`, it defaults to the column's mean or mode. */
function createField(column, featureMeans) {
  if (column.terms) return createTextField();
  const means = featureMeans ? column.featureIndices.map((featureIndex) => featureMeans[featureIndex]) : undefined;
  if (column.levels) return createSelectField(column.levels, means?.indexOf(Math.max(...means)));
  if (column.isBoolean) {
    const choices = column.allowsMissing ? [false, true, null] : [false, true];
    return createSelectField(choices, means && Math.round(means[0]));
  }
  return createInputField(column, means?.[0]);
}

/** Returns [name, value] metrics: the most probable classes, or the score if the model has no probabilities. */
function listPredictionMetrics({ classes, positive }, response) {
  const probabilities = response.probabilities?.[0];
  if (probabilities === undefined) return classes.length > 2 ? [] : [["Score", formatNumber(response.scores[0])]];
  // A binary model returns one number: the probability of its positive class.
  const entries =
    positive === null ? classes.map((label, index) => [label, probabilities[index]]) : [[positive, probabilities]];
  return entries
    .toSorted((first, second) => second[1] - first[1])
    .slice(0, MAX_CLASS_COUNT)
    .map(([label, probability]) => [`Probability of ${quoteText(label)}`, formatPercent(probability)]);
}

function renderReasons(model, row, response) {
  const reasons = response.reasons?.[0];
  if (!reasons?.length) return null;
  const runnerUp = response.rivals?.[0];
  let favoredClass = quoteText(model.positive ?? response.labels[0]);
  if (runnerUp !== undefined) favoredClass += ` over ${quoteText(runnerUp)}`;
  // A reason for several columns is not a key of `row`.
  const describe = (column) => (Object.hasOwn(row, column) ? `${column} = ${row[column] ?? "missing"}` : column);
  const entries = reasons.map(({ column, contribution, words }) => [
    words ? `${column}: ${Object.keys(words).join(", ")}` : describe(column),
    contribution,
  ]);
  const axisLimit = Math.max(Math.abs(reasons[0].contribution), model.effects[0].importance);
  const chart = renderBarChart(entries, axisLimit);
  chart.ariaLabel = "Reasons";
  return [renderHint(`Contributions relative to the mean row. Bars to the right favour ${favoredClass}.`), chart];
}

async function loadPrediction(model, row, options, signal) {
  const json = { model_id: model.model_id, points: [row], ...options };
  // Reasons are relative to the mean row, so they require `recipe.means`.
  if (model.recipe?.means) json.explain = MAX_REASON_COUNT;
  const request = { path: "predict", json };
  const response = await callApi(request, signal);
  const metrics = renderMetrics(
    ["Predicted class", String(response.labels[0])],
    ...listPredictionMetrics(model, response),
  );
  const card = createElement("div.card.prediction", {}, metrics, renderReasons(model, row, response));
  return [card, renderCurlPanel(request)];
}

function renderRowForm(model, columns, getPredictOptions, resultRegion, fileButton) {
  const featureMeans = model.recipe?.means;
  const fields = columns.map((column) => ({ name: column.name, ...createField(column, featureMeans) }));
  const predictRow = (signal) => {
    const row = Object.fromEntries(fields.map(({ name, getValue }) => [name, getValue()]));
    return loadPrediction(model, row, getPredictOptions(), signal);
  };
  const handleSubmit = (event) => {
    event.preventDefault();
    loadRegion(resultRegion, predictRow);
  };
  const labels = fields.map(({ name, element }) => createElement("label", {}, name, element));
  return createElement(
    "form.stack",
    { onsubmit: handleSubmit, oninput: () => clearRegion(resultRegion) },
    featureMeans && renderHint("Each field defaults to its column’s mean or most frequent value."),
    createElement("div.fields.auto-fill", {}, labels),
    createElement("div.row", {}, createElement("button.primary", {}, "Predict"), fileButton),
  );
}

/**
 * Returns { element, clearResult }. `getPredictOptions()` returns the /predict options that the user has set.
 * Call `clearResult` when they change.
 */
export function createPredictSection(model, getPredictOptions) {
  const isSelected = ({ featureIndices }) =>
    !model.selected || featureIndices.some((featureIndex) => model.selected.includes(model.features[featureIndex]));
  const columns = [...getInputColumns(model).values()].filter(isSelected);
  const resultRegion = createElement("div.stack", { ariaLive: "polite" });
  const fileButton = renderPredictFileButton(model, getPredictOptions, resultRegion);
  const content =
    columns.length <= MAX_FIELD_COUNT
      ? renderRowForm(model, columns, getPredictOptions, resultRegion, fileButton)
      : [renderHint("This model has too many columns for a form."), fileButton];
  return { element: renderSection("Prediction", content, resultRegion), clearResult: () => clearRegion(resultRegion) };
}
