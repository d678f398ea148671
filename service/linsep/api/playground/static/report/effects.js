// The report section with each column's effect on the score, in descending order of importance.

import { createElement, setChildren } from "../shared/dom.js";
import { formatCount, formatInteger, formatNumber, formatSigned, quoteText } from "../shared/format.js";
import { renderButton, renderHint, renderMarker, renderSection } from "../shared/widgets.js";
import { renderBarChart, renderLineChart } from "./charts.js";
import { computeCenteredEffect, formatDate, getInputColumns } from "./columns.js";
import { formatPairName } from "./verdict.js";

const SECTION_TITLE = "Column effects";
const INITIAL_COLUMN_COUNT = 6;
const MAX_COLUMN_COUNT = 200;
const MAX_LEVEL_COUNT = 8;

/** Returns the model's scores as { name, scorer, positive, negative }. A per-class score has no `negative`. */
function listScores(model) {
  const { classes, positive, class_scores, pairs } = model;
  if (class_scores)
    return class_scores.map((scorer) => ({ name: String(scorer.label), scorer, positive: scorer.label }));
  if (pairs) {
    return pairs.map((pair) => ({
      name: formatPairName(pair),
      scorer: pair,
      positive: pair.positive,
      negative: pair.negative,
    }));
  }
  return [{ scorer: model, positive, negative: classes.find((label) => label !== positive) }];
}

/** Charts the MAX_LEVEL_COUNT levels with the largest absolute contributions. */
function renderCategoricalEffect(levelEffects, axisLimit) {
  const shownLevels = levelEffects
    .toSorted((first, second) => Math.abs(second[1]) - Math.abs(first[1]))
    .slice(0, MAX_LEVEL_COUNT)
    .toSorted((first, second) => second[1] - first[1]);
  const omittedCount = levelEffects.length - shownLevels.length;
  return [
    renderBarChart(shownLevels, axisLimit),
    omittedCount > 0 && renderHint(`And ${formatCount(omittedCount, "smaller effect")}.`),
  ];
}

function renderSlope(column, weight) {
  let increment = "Each unit increase";
  if (column.isBoolean) increment = "True";
  else if (column.isDate) increment = "Each day later";
  const marker = weight !== 0 && renderMarker(weight > 0);
  return createElement("p.slope", {}, marker, `${increment} adds ${formatNumber(weight)}`);
}

function renderEffect(column, { levelEffects, knots, values, weight, missing, calendarEffects }, axisLimit) {
  if (levelEffects) return renderCategoricalEffect(levelEffects, axisLimit);
  const formatX = column.isDate ? formatDate : formatNumber;
  return [
    knots ? renderLineChart(knots, values, axisLimit, formatX) : renderSlope(column, weight),
    calendarEffects.length > 0 && renderCategoricalEffect(calendarEffects, axisLimit),
    missing !== undefined && renderHint(`A missing value adds ${formatSigned(missing)}.`),
  ];
}

/** Returns the effect in `scorer` for an `entry` of the ranking that has `columns`. */
function findJointEffect(scorer, entry) {
  return scorer.effects.find(({ column, columns }) => columns && column === entry.column) ?? { weight: 0 };
}

/** Describes the table of a pair of columns, or a product of columns. */
function renderJointEffect({ table, weight }) {
  if (!table) return createElement("p.slope", {}, `Each unit of the product adds ${formatNumber(weight)}`);
  const values = table.values.flat();
  const low = formatSigned(values.reduce((first, second) => Math.min(first, second)));
  const high = formatSigned(values.reduce((first, second) => Math.max(first, second)));
  return createElement("p.slope", {}, `Together they add ${low} to ${high}, beyond their own effects`);
}

/** Returns the largest absolute contribution in any chart, so that all charts share one scale. */
function computeAxisLimit(effects) {
  const contributions = effects.flatMap(({ levelEffects, calendarEffects, values = [] }) => [
    ...values,
    ...(levelEffects ?? calendarEffects ?? []).map(([, contribution]) => contribution),
  ]);
  return contributions.reduce((limit, contribution) => Math.max(limit, Math.abs(contribution)), 0);
}

function renderColumnHeading({ name, columnNumber }) {
  return createElement("h4", {}, name, columnNumber && createElement("span.hint", {}, ` (column ${columnNumber})`));
}

function renderImportanceBar(importance, maxImportance) {
  if (importance === null) return null;
  const bar = createElement("i", { style: { width: `${(100 * importance) / maxImportance}%` } });
  return createElement("div.importance", { title: `Importance ${formatNumber(importance)}` }, bar);
}

function renderLegend({ positive, negative }, hasImportance) {
  const negativeClass = negative === undefined ? "the other classes" : quoteText(negative);
  return renderHint(
    hasImportance && "The grey bar is the column’s importance. ",
    [renderMarker(true), `Positive values favour ${quoteText(positive)}, and `],
    [renderMarker(false), `negative values favour ${negativeClass}.`],
  );
}

/** `ranking` holds { column, importance } in descending order of importance. */
function renderEffectCards(model, ranking, score) {
  const columnsByName = getInputColumns(model);
  const columns = ranking.map((entry) => (entry.columns ? { name: entry.column } : columnsByName.get(entry.column)));
  const effects = ranking.map((entry, index) =>
    entry.columns ? findJointEffect(score.scorer, entry) : computeCenteredEffect(score.scorer, columns[index], model),
  );
  const axisLimit = computeAxisLimit(effects);
  const maxImportance = ranking[0].importance;
  const cards = columns.map((column, index) =>
    createElement(
      "li.card",
      {},
      renderColumnHeading(column),
      renderImportanceBar(ranking[index].importance, maxImportance),
      ranking[index].columns ? renderJointEffect(effects[index]) : renderEffect(column, effects[index], axisLimit),
    ),
  );
  return [
    renderLegend(score, maxImportance !== null),
    createElement("ol.effects", { ariaLabel: "Columns by importance" }, cards),
  ];
}

export function renderEffectsSection(model) {
  // A model from release 0.1.0 has no `effects`, so its columns stay in table order.
  const ranking = model.effects ?? [...getInputColumns(model).keys()].map((column) => ({ column, importance: null }));
  const usedColumns = ranking.filter(({ importance }) => importance !== 0);
  if (usedColumns.length === 0)
    return renderSection(SECTION_TITLE, createElement("p", {}, "No column affects the score."));

  const scores = listScores(model);
  const scoreOptions = scores.map(({ name }) => new Option(name));
  const scoreSelect = createElement("select", { onchange: showCards }, scoreOptions);
  const cardRegion = createElement("div.stack");
  const maxCount = Math.min(usedColumns.length, MAX_COLUMN_COUNT);
  const expandLabel =
    maxCount < usedColumns.length ? `Show the first ${maxCount}` : `Show all ${formatInteger(maxCount)} columns`;
  let shownCount = Math.min(maxCount, INITIAL_COLUMN_COUNT);

  function showCards() {
    const cards = renderEffectCards(model, usedColumns.slice(0, shownCount), scores[scoreSelect.selectedIndex]);
    setChildren(cardRegion, cards, shownCount < maxCount && renderButton(expandLabel, showAllCards));
  }

  function showAllCards() {
    shownCount = maxCount;
    showCards();
  }

  showCards();
  const unusedCount = ranking.length - usedColumns.length;
  const verb = unusedCount === 1 ? "does" : "do";
  return renderSection(
    SECTION_TITLE,
    scores.length > 1 && createElement("label.inline", {}, "The score of", scoreSelect),
    cardRegion,
    unusedCount > 0 && renderHint(`${formatCount(unusedCount, "other column")} ${verb} not affect the score.`),
  );
}
