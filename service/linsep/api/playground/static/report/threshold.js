// The report section with the held-out confusion matrix, and a threshold slider for a calibrated binary model.

import { createElement, setChildren } from "../shared/dom.js";
import { formatInteger, formatPercent, quoteText, sumValues } from "../shared/format.js";
import {
  getColorClass,
  renderButton,
  renderHint,
  renderMarker,
  renderMetrics,
  renderSection,
  renderTable,
} from "../shared/widgets.js";
import { renderTickLabels } from "./charts.js";

function renderConfusionCell(count, isDiagonal) {
  if (isDiagonal) return createElement("b", {}, formatInteger(count));
  return createElement(count ? "span.error-count" : "span.hint", {}, formatInteger(count));
}

/** `confusion[actual][predicted]` is a row count. Both indices follow the order of `classes`. */
function renderConfusionMatrix(classes, confusion) {
  const headers = [createElement("span.visually-hidden", {}, "Class"), ...classes.map((label) => `Predicted ${label}`)];
  const rows = confusion.map((counts, actual) => [
    `Actual ${classes[actual]}`,
    ...counts.map((count, predicted) => renderConfusionCell(count, predicted === actual)),
  ]);
  return renderTable("Confusion matrix", headers, rows);
}

/** Returns the model's probability threshold. The default is the calibrated probability of a score of 0. */
const getModelThreshold = ({ threshold, calibration }) => threshold ?? 1 / (1 + Math.exp(-calibration.offset));

/** Renders the histogram of predicted probabilities for one class. The slider's track is its x-axis. */
function renderHistogram(label, counts, isPositive) {
  const maxCount = Math.max(...counts);
  const bars = counts.map((count) => {
    const height = count ? `max(2px, ${(100 * count) / maxCount}%)` : 0;
    return createElement("i", { style: { height } });
  });
  return createElement(
    "figure",
    {},
    createElement("figcaption", {}, renderMarker(isPositive), `Actual ${label}`),
    createElement(`div.histogram.${getColorClass(isPositive)}`, { ariaHidden: true }, bars),
  );
}

function renderBinaryMetrics({ classes, positive }, confusion) {
  const positiveIndex = classes.indexOf(positive);
  const truePositives = confusion[positiveIndex][positiveIndex];
  const actualPositives = sumValues(confusion[positiveIndex]);
  const predictedPositives = confusion[0][positiveIndex] + confusion[1][positiveIndex];
  const accuracy = (confusion[0][0] + confusion[1][1]) / sumValues(confusion.flat());
  return renderMetrics(
    ["Accuracy", formatPercent(accuracy)],
    actualPositives > 0 && [`Recall of ${quoteText(positive)}`, formatPercent(truePositives / actualPositives)],
    predictedPositives > 0 && [
      `Precision of ${quoteText(positive)}`,
      formatPercent(truePositives / predictedPositives),
    ],
  );
}

/** Returns the confusion matrix when the histogram bins from `firstPositiveBin` on are predicted positive. */
function computeConfusionMatrix({ classes, positive, cross_validation }, firstPositiveBin) {
  return cross_validation.histogram.map((counts) => {
    const negativeCount = sumValues(counts.slice(0, firstPositiveBin));
    const positiveCount = sumValues(counts.slice(firstPositiveBin));
    return classes.map((label) => (label === positive ? positiveCount : negativeCount));
  });
}

function renderThresholdControls(model, initialThreshold, onChange) {
  const { classes, positive } = model;
  const { confusion, histogram } = model.cross_validation;
  const binCount = histogram[0].length;
  const slider = createElement("input", { type: "range", min: 0, max: binCount, ariaLabel: "Threshold" });
  const thresholdText = createElement("strong");
  const thresholdLine = createElement("b.threshold-line");
  const results = createElement("div.threshold-results");
  const resetButton = renderButton("Reset to the model’s threshold", () => commitThreshold(null), "link");

  function showThreshold(override) {
    const threshold = override ?? getModelThreshold(model);
    slider.value = Math.round(threshold * binCount);
    slider.ariaValueText = formatPercent(threshold);
    thresholdText.textContent = formatPercent(threshold);
    thresholdLine.style.left = `${100 * threshold}%`;
    resetButton.hidden = override === null;
    const matrix = override === null ? confusion : computeConfusionMatrix(model, slider.valueAsNumber);
    setChildren(results, renderConfusionMatrix(classes, matrix), renderBinaryMetrics(model, matrix));
  }

  function commitThreshold(override) {
    showThreshold(override);
    onChange(override);
  }

  // The track spans [0, 1] to align with the histograms, but a threshold must be strictly between 0 and 1.
  const getSliderThreshold = () => Math.min(Math.max(slider.valueAsNumber, 1), binCount - 1) / binCount;
  slider.oninput = () => showThreshold(getSliderThreshold());
  slider.onchange = () => commitThreshold(getSliderThreshold());
  showThreshold(initialThreshold);

  const explanation = createElement(
    "p",
    {},
    `A row is predicted as ${quoteText(positive)} when its probability is above `,
    thresholdText,
    ". Move the slider to trade false negatives for false positives.",
  );
  const histograms = classes.map((label, index) => renderHistogram(label, histogram[index], label === positive));
  const chart = createElement(
    "div.threshold-chart",
    {},
    createElement("div.histograms", {}, histograms, thresholdLine),
    slider,
    renderTickLabels("x-axis", ["0%", "50%", "100%"]),
  );
  return [explanation, chart, results, resetButton];
}

/** `initialThreshold` overrides the model's threshold unless it is null. `onChange` receives each new override. */
export function renderConfusionSection(model, initialThreshold, onChange) {
  const { confusion, histogram } = model.cross_validation ?? {};
  if (!confusion) return null;
  const { repeats = 1, weights } = model.options ?? {};
  let caption = "These are held-out rows";
  if (repeats > 1) caption += `, each counted ${repeats} times`;
  if (weights) caption += ", where a weight of 2 counts as two rows";
  if (!histogram) {
    return renderSection(
      "Confusion matrix",
      renderConfusionMatrix(model.classes, confusion),
      renderHint(`${caption}.`),
    );
  }
  return renderSection(
    "Decision threshold",
    renderThresholdControls(model, initialThreshold, onChange),
    renderHint(`${caption}. The threshold applies to the predictions below, and does not change the stored model.`),
  );
}
