// Lists of the training rows that a model refers to, identified by their location in the file where it is known.

import { callApi } from "../shared/api.js";
import { createElement } from "../shared/dom.js";
import { formatInteger } from "../shared/format.js";
import { session } from "../shared/session.js";
import { renderHint, renderSection } from "../shared/widgets.js";

const MAX_LISTED_ROWS = 20;
const MAX_LOCATED_ROWS = 200;

const getSessionKey = (model) => `row-locations:${model.model_id}`;

/** Returns an object that maps a row index to a location such as "Line 7", or null. */
const getRowLocations = (model) => session.get(getSessionKey(model));

/** Fetches the locations of the model's rows in `file`. A model does not store them, so the session caches them. */
export async function fetchRowLocations(model, { query, file }, signal) {
  const rowLists = [model.training.worst_rows, model.certificate?.rows, ...model.notes.map((note) => note.rows)];
  const listedRows = rowLists.flatMap((rowList = []) => rowList.slice(0, MAX_LISTED_ROWS));
  const rows = [...new Set(listedRows)].slice(0, MAX_LOCATED_ROWS);
  if (rows.length === 0 || getRowLocations(model)) return;
  const request = { path: "columns", query: [...query, ["locate", rows.join()]], file };
  // On failure, the report falls back to row numbers.
  const { places: locations } = await callApi(request, signal).catch(() => ({}));
  if (!locations) return;
  session.set(getSessionKey(model), Object.fromEntries(rows.map((row, index) => [row, locations[index]])));
}

export function renderRowList(model, rows) {
  if (rows.length === 0) return null;
  const locations = getRowLocations(model);
  const renderRow = (row) => createElement("span", { role: "listitem" }, locations?.[row] ?? `Data row ${row + 1}`);
  const omittedCount = rows.length - MAX_LISTED_ROWS;
  return createElement(
    "div.row-list",
    { role: "list" },
    rows.slice(0, MAX_LISTED_ROWS).map(renderRow),
    omittedCount > 0 && renderHint(`and ${formatInteger(omittedCount)} more`),
  );
}

export function renderRowsSection(model) {
  const { training, certificate } = model;
  if (!training?.worst_rows.length && !certificate?.rows) return null;
  const content = [];
  if (training.errors > 0) {
    const caption =
      `The model misclassifies ${formatInteger(training.errors)} of its training rows. These have the largest ` +
      "errors, and may have a wrong label or a typing error.";
    content.push(createElement("p", {}, caption), renderRowList(model, training.worst_rows));
  }
  if (certificate?.rows) {
    const caption = "These rows are the certificate that no hyperplane separates the classes.";
    content.push(createElement("p", {}, caption), renderRowList(model, certificate.rows));
  }
  const numbering = getRowLocations(model)
    ? "Lines count from 1, as in an editor or a spreadsheet. In a file that has no lines, rows count from 0."
    : "Data rows count from 1, without the header.";
  return renderSection("Rows to inspect", content, renderHint(numbering));
}
