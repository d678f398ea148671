// A model's input columns, and the effect of each on a score.

import { sumValues } from "../shared/format.js";

const MS_PER_DAY = 86_400_000;
const NO_WORDS = "(no words)";

/** Formats days since 1970-01-01 as an ISO date. */
export const formatDate = (days) => new Date(Math.round(days) * MS_PER_DAY).toISOString().slice(0, 10);

/** Ignores inherited properties, since a column or a category may have a name such as "constructor". */
const getOwnProperty = (object, key) => (Object.hasOwn(object ?? {}, key) ? object[key] : undefined);

/** Maps each feature that is named "column=suffix" (a level, a month, a word or "missing") to its column's name. */
function mapFeaturesToColumns(categories, recipe) {
  const { fills = {}, calendars = {}, texts = {} } = recipe ?? {};
  const suffixesByColumn = [
    ...Object.entries(categories),
    ...Object.entries(calendars),
    ...Object.entries(texts).map(([name, { terms }]) => [name, [...terms, NO_WORDS]]),
    ...Object.keys(fills)
      .filter((name) => !getOwnProperty(categories, name))
      .map((name) => [name, ["missing"]]),
  ];
  return new Map(suffixesByColumn.flatMap(([name, suffixes]) => suffixes.map((suffix) => [`${name}=${suffix}`, name])));
}

/**
 * Returns a Map, in table order, from each column's name to
 * { name, columnNumber, featureIndices, levels, allowsMissing, isBoolean, isDate, calendar, terms, unit }.
 * - `columnNumber` is set if the training file had no header.
 * - `levels` is set for a categorical column, `terms` for free text, and `unit` for an amount.
 * - `calendar` lists the months and weekdays of a date that have features. Those come last.
 * - `featureIndices` index `model.features`: one for each level or term, or the numeric value and then its missing indicator.
 */
export function getInputColumns({ features, categories = {}, recipe }) {
  const columnsByFeature = mapFeaturesToColumns(categories, recipe);
  const getColumnName = (featureIndex) => columnsByFeature.get(features[featureIndex]) ?? features[featureIndex];
  const indicesByColumn = Map.groupBy(features.keys(), getColumnName);
  const columns = [...indicesByColumn].map(([name, featureIndices], columnIndex) => ({
    name,
    columnNumber: recipe?.positions?.columns[columnIndex],
    featureIndices,
    levels: getOwnProperty(categories, name),
    allowsMissing: getOwnProperty(recipe?.fills, name) !== undefined,
    isBoolean: recipe?.booleans.includes(name),
    isDate: recipe?.dates.includes(name),
    calendar: getOwnProperty(recipe?.calendars, name) ?? [],
    terms: getOwnProperty(recipe?.texts, name)?.terms,
    unit: getOwnProperty(recipe?.amounts, name)?.unit,
  }));
  return new Map(columns.map((column) => [column.name, column]));
}

/** Converts a column's hyperplane coefficients to the shape of an entry of `effects`. */
function convertCoefficientsToEffect({ a }, { name, featureIndices, levels, allowsMissing, calendar, terms }, recipe) {
  const coefficients = featureIndices.map((featureIndex) => a[featureIndex]);
  const nameCoefficients = (names, start = 0) =>
    Object.fromEntries(names.map((key, index) => [key, coefficients[start + index]]));
  if (levels) return { categories: nameCoefficients(levels) };
  if (terms) return { words: nameCoefficients(terms) };
  const [weight, indicatorWeight] = coefficients;
  return {
    weight,
    missing: allowsMissing ? weight * recipe.fills[name] + indicatorWeight : undefined,
    categories: nameCoefficients(calendar, coefficients.length - calendar.length),
  };
}

/** A linear scorer may have a `hyperplane` and no `effects`. */
function findEffect(scorer, column, recipe) {
  const effect = scorer.effects?.find((candidate) => candidate.column === column.name);
  if (effect) return effect;
  return scorer.hyperplane ? convertCoefficientsToEffect(scorer.hyperplane, column, recipe) : { weight: 0 };
}

/**
 * Returns the contribution of `column` to a score, relative to the mean training row. `scorer` is the model, or an
 * entry of its `class_scores` or `pairs`. The result is { levelEffects } with [level, contribution] pairs,
 * { knots, values, missing } for a curve, or { weight, missing } for a linear term. A date has `calendarEffects`
 * too, and the `levelEffects` of free text are the weights of its terms.
 */
export function computeCenteredEffect(scorer, column, { recipe }) {
  const effect = findEffect(scorer, column, recipe);
  const means = column.featureIndices.map((featureIndex) => recipe?.means?.[featureIndex] ?? 0);
  if (column.terms) return { levelEffects: Object.entries(effect.words ?? {}) };
  if (column.levels && effect.categories) {
    const contributions = column.levels.map((level) => getOwnProperty(effect.categories, level) ?? 0);
    const mean = sumValues(contributions.map((contribution, index) => contribution * means[index]));
    return { levelEffects: column.levels.map((level, index) => [level, contributions[index] - mean]) };
  }
  const mean = effect.curve?.mean ?? effect.weight * means[0];
  const missing = effect.missing === undefined ? undefined : effect.missing - mean;
  const calendarEffects = Object.entries(effect.categories ?? {});
  if (!effect.curve) return { weight: effect.weight, missing, calendarEffects };
  const values = effect.curve.values.map((value) => value - mean);
  return { knots: effect.curve.knots, values, missing, calendarEffects };
}
