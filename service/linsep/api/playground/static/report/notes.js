// The report section with a model's notes. The API's messages address API clients, so each code is reworded here.

import { createElement } from "../shared/dom.js";
import { formatList } from "../shared/format.js";
import { formatColumnName } from "../shared/options.js";
import { renderFixButtons } from "../shared/problems.js";
import { renderSection } from "../shared/widgets.js";
import { renderRowList } from "./rows.js";

const formatColumns = ({ columns = [] }) => formatList(columns.map(formatColumnName));

const suggestAutoMethod = (note, { options }) =>
  options?.method === "auto" || options?.max_features ? [] : [{ method: "auto" }];

const suggestIgnoringColumns = ({ columns }, { options }) => [{ ignore: [...(options?.ignore ?? []), ...columns] }];

function describeConflictingDuplicates({ rows }, { selected }) {
  const message = selected
    ? "Some rows have equal values of the selected features and different labels."
    : "Some rows have equal values and different labels, so every model misclassifies some of them.";
  // A read key receives the note without its rows.
  return rows.length > 0 ? `${message} These two are an example.` : message;
}

/**
 * The presentation of each note code. Null hides a note that another section of the report covers.
 * - `getMessage(note, model)` returns the text.
 * - `getFixes(note, model)` returns the sets of options to offer for a refit.
 * - `prefersApiMessage` shows the API's more detailed message when the options form is available to act on it.
 * - `maxRows` limits the listed rows.
 */
const NOTES = {
  "worst-rows": null,
  imported: null,
  "try-degree": null,
  "pairs-omitted": null,
  optimal: null,
  "bound-open": null,
  "redundant-columns": null,
  "separating-columns": {
    getMessage: (note) =>
      `A single column determines the class of many rows: ${formatColumns(note)}. ` +
      "If it was recorded after the class was known, it leaks the label.",
    getFixes: suggestIgnoringColumns,
  },
  "separable-on-all": { getMessage: () => "The classes are separable with all features, but not with this subset." },
  "pairwise-verdict": {
    getMessage: () => "The verdict is about each pair of classes, and not about one linear score for each class.",
  },
  "verdict-ignores-curves": {
    getMessage: () => "The verdict is about hyperplanes in the original features, and ignores the model’s curves.",
  },
  separation: {
    getMessage: () =>
      "The training rows are completely or quasi-completely separated, so the largest coefficients and the " +
      "probabilities nearest 0 and 1 depend on the regularization.",
  },
  "class-never-predicted": {
    getMessage: () => "The model predicts some class for no training row.",
    prefersApiMessage: true,
  },
  "stray-class": {
    getMessage: () => "A class is very small, and its label may be a typing error.",
    prefersApiMessage: true,
  },
  "sign-conflict": {
    getMessage: () => "A monotonicity constraint opposes the strongest column of an unconstrained fit.",
    prefersApiMessage: true,
  },
  "given-up-not-unique": {
    getMessage: () => "Another set of misclassified rows is equally good, so the errors do not identify wrong labels.",
  },
  "last-digits": {
    getMessage: (note) =>
      `The hyperplane depends on the least significant digits of ${formatColumns(note)}, so it will generalize poorly.`,
    getFixes: suggestAutoMethod,
  },
  "not-optimal": {
    getMessage: () => "The optimum is beyond floating-point precision. This is the best hyperplane that was found.",
    getFixes: suggestAutoMethod,
  },
  "effects-replaced": { getMessage: () => "The imported effects did not match the hyperplane, and were recomputed." },
  "cut-short": { getMessage: () => "The search reached the time limit, so another fit may differ." },
  "folds-left-out": {
    getMessage: () => "Cross-validation reached the time limit, so the held-out results use fewer folds.",
  },
  "label-guessed": { getMessage: (note) => `The label was inferred: ${formatColumns(note)} is the last column.` },
  "columns-skipped": { getMessage: (note) => `Ignored as identifiers, dates, text or empty: ${formatColumns(note)}.` },
  "columns-converted": {
    getMessage: (note) => `Read as amounts, dates, codes or text: ${formatColumns(note)}.`,
    prefersApiMessage: true,
  },
  "groups-inferred": {
    getMessage: (note) =>
      `${formatColumns(note)} is a repeated identifier, so rows with the same value were held out together.`,
  },
  aliased: {
    getMessage: (note) => `A linear combination of other columns has no estimate: ${formatColumns(note)}.`,
  },
  "no-coefficients": { getMessage: () => "The model has no standard errors or intervals.", prefersApiMessage: true },
  "inference-incomplete": {
    getMessage: (note) => `Some intervals or p-values of ${formatColumns(note)} could not be computed.`,
  },
  "weights-as-counts": {
    getMessage: () => "The intervals take each weight as a count, so they are not valid for sampling weights.",
  },
  "groups-ignored": { getMessage: () => "The intervals assume independent rows, and ignore the groups." },
  "row-counter": {
    getMessage: (note) => `${formatColumns(note)} is a row index, and may leak the label.`,
    getFixes: suggestIgnoringColumns,
  },
  "missing-kept": {
    getMessage: (note) =>
      `Rows with a missing value in ${formatColumns(note)} were kept, and the model fitted an effect for it.`,
    getFixes: () => [{ missing: "drop" }],
  },
  "spellings-merged": {
    getMessage: () => "Values that differ only in case, spaces or a full stop were merged.",
    getFixes: () => [{ spelling: "exact" }],
    prefersApiMessage: true,
  },
  "rows-dropped": {
    getMessage: () => "Some rows were dropped, for a missing value or a weight of 0.",
    prefersApiMessage: true,
  },
  "lines-skipped": {
    getMessage: () => "Some lines of the file were not part of its table, and were skipped.",
    prefersApiMessage: true,
  },
  "hidden-rows": { getMessage: () => "The sheet has hidden rows, which were included.", prefersApiMessage: true },
  "hidden-columns": { getMessage: () => "The sheet has hidden columns, which were included.", prefersApiMessage: true },
  "rows-sampled": {
    getMessage: () => "The table is so large that the model was fitted on a sample. The verdict covers all rows.",
  },
  "conflicting-duplicates": { getMessage: describeConflictingDuplicates, maxRows: 2 },
  "high-dimension": {
    getMessage: () => "With so few rows for so many features, nearly any labels would be separable.",
  },
  overfitting: {
    getMessage: () => "The model overfits: it is less accurate on held-out rows than on its training rows.",
    getFixes: suggestAutoMethod,
  },
  "coarse-scores": {
    getMessage: () => "Many different rows get the same score, so they are ranked poorly.",
    getFixes: suggestAutoMethod,
  },
  "zero-plane": {
    getMessage: () => "The optimum of this method has all coefficients equal to 0, so all rows get one label.",
    getFixes: suggestAutoMethod,
  },
  "equal-means": {
    getMessage: () => "Two classes have the same mean, so no hyperplane distinguishes them.",
    getFixes: suggestAutoMethod,
  },
  rounding: {
    getMessage: () =>
      "A column’s values are so large relative to their spread that rounding makes the hyperplane slightly suboptimal.",
  },
  "not-widest": { getMessage: () => "The hyperplane separates the classes, but its margin may not be the maximum." },
  "thin-gap": {
    getMessage: () => "The classes appear separable, but the margin is too small for floating-point precision.",
  },
  "time-limit": { getMessage: () => "The time limit was reached before the verdict was proved." },
};

/** Merges the rows and columns of notes with the same code. A multiclass model may have one for each pair. */
function mergeNotesByCode(notes) {
  const collectDistinct = (group, field) => [...new Set(group.flatMap((note) => note[field] ?? []))];
  return [...Map.groupBy(notes, ({ code }) => code).values()].map((group) => ({
    ...group[0],
    rows: collectDistinct(group, "rows"),
    columns: collectDistinct(group, "columns"),
  }));
}

function renderNote(note, model, applyFix) {
  const { getMessage, getFixes, prefersApiMessage, maxRows } = NOTES[note.code] ?? {};
  const usesApiMessage = !getMessage || (prefersApiMessage && applyFix);
  return createElement(
    "li",
    {},
    createElement("p", {}, usesApiMessage ? note.message : getMessage(note, model)),
    renderRowList(model, note.rows.slice(0, maxRows)),
    renderFixButtons(getFixes?.(note, model), applyFix),
  );
}

/** `applyFix` is undefined if the model's file is not selected. */
export function renderNotesSection(model, applyFix) {
  const notes = mergeNotesByCode(model.notes.filter(({ code }) => NOTES[code] !== null));
  if (notes.length === 0) return null;
  const items = notes.map((note) => renderNote(note, model, applyFix));
  return renderSection("Notes", createElement("ul.notes", {}, items));
}
