// The form of /fit options. Each field is one option, and "Other options" holds the rest as a query string.

import { createElement, getElement, setChildren } from "../shared/dom.js";
import { formatColumnTitle, formatQuery, mergeOptions, parseListOption, serializeOption } from "../shared/options.js";
import { session } from "../shared/session.js";

// A wider table is listed by its first and last columns, where the label usually is.
const MAX_LISTED_COLUMNS = 200;
const ALWAYS_CROSS_VALIDATED_METHODS = ["auto", "logistic"];
// Without a time_limit, a fewest-errors job may tighten its lower bound for an hour.
const FEWEST_ERRORS_TIME_LIMIT_SECONDS = 20;

const form = getElement("options");
const fields = form.elements;
const scalarFields = [fields.label, fields.method, fields.positive, fields.missing, fields.max_features];
const columnChecklist = getElement("columns");
/** The /columns response for the selected file, or null. */
let schema = null;

/** Returns the options in the form. "Other options" overrides the dedicated fields. */
export function getFormOptions() {
  const uncheckedBoxes = [...columnChecklist.querySelectorAll("input:not(:checked, :disabled)")];
  const ignoredColumns = uncheckedBoxes.map((checkbox) => checkbox.value);
  const fieldOptions = scalarFields.map(({ name, value }) => [name, value]);
  fieldOptions.push(["ignore", serializeOption(ignoredColumns)]);
  const otherOptions = new URLSearchParams(fields.others.value.trim());
  const activeFieldOptions = fieldOptions.filter(([name, value]) => value && !otherOptions.has(name));
  return new URLSearchParams([...activeFieldOptions, ...otherOptions]);
}

/** Returns the /fit query as [name, value] pairs. It omits `fileOptions`, the options in a JSON file's own body. */
export function buildFitQuery(formOptions, fileOptions = {}) {
  const requested = { ...Object.fromEntries(formOptions), ...fileOptions };
  // max_features requires an LP method.
  const method = requested.method === "auto" && requested.max_features ? "robust" : requested.method;
  const query = mergeOptions(formOptions, { method });
  const needsProbabilities = fields.cross_validate.checked && !ALWAYS_CROSS_VALIDATED_METHODS.includes(method);
  if (needsProbabilities && !query.has("probabilities")) query.set("probabilities", true);
  if (method === "fewest-errors" && !query.has("time_limit")) query.set("time_limit", FEWEST_ERRORS_TIME_LIMIT_SECONDS);
  return [...query].filter(([name]) => !(name in fileOptions));
}

/** Returns [value, title] for the file's columns, and for any of `selectedNames` that is not among them. */
function listColumnChoices(selectedNames) {
  let columns = schema?.columns ?? [];
  if (columns.count) {
    const skipped = columns.count - MAX_LISTED_COLUMNS;
    columns = Array.from({ length: MAX_LISTED_COLUMNS }, (_, i) => i + 1 + (i < MAX_LISTED_COLUMNS / 2 ? 0 : skipped));
  } else if (columns.length > MAX_LISTED_COLUMNS) {
    columns = columns.toSpliced(MAX_LISTED_COLUMNS / 2, columns.length - MAX_LISTED_COLUMNS);
  }
  const unlistedNames = selectedNames.filter((name) => !columns.some((column) => String(column) === name));
  return [...columns, ...unlistedNames].map((column) => [String(column), formatColumnTitle(column)]);
}

function listLabelChoices(label) {
  if (schema?.labels_apart) return [["", "Labels in the file"]];
  const placeholder = schema ? "Detect automatically" : "Choose a file first";
  return [["", placeholder], ...listColumnChoices(label ? [label] : [])];
}

function showColumns(label, ignoredColumns) {
  const labelOptions = listLabelChoices(label).map(([value, title]) => new Option(title, value));
  setChildren(fields.label, labelOptions);
  const renderCheckbox = ([value, title]) => {
    const checkbox = createElement("input", { type: "checkbox", value, checked: !ignoredColumns.includes(value) });
    return createElement("label", {}, checkbox, title);
  };
  setChildren(columnChecklist, listColumnChoices(ignoredColumns).map(renderCheckbox));
}

/** Fills the form. An option that has no field, or whose field rejects the value, goes to "Other options". */
export function setFormOptions(options) {
  const remaining = new URLSearchParams(options);
  const hasAdvancedOptions = [...remaining.keys()].some((name) => !["label", "method"].includes(name));
  showColumns(remaining.get("label"), remaining.getAll("ignore").flatMap(parseListOption));
  remaining.delete("ignore");
  for (const field of scalarFields) {
    const defaultValue = field === fields.method ? "auto" : "";
    const value = remaining.get(field.name) ?? defaultValue;
    field.value = value;
    if (field.value === value) remaining.delete(field.name);
  }
  fields.others.value = formatQuery(remaining);
  if (hasAdvancedOptions) getElement("more-options").open = true;
  syncFormState();
}

export function setSchema(newSchema) {
  schema = newSchema;
  setFormOptions(getFormOptions());
}

/** Shows the label column that the service inferred, unless the user has selected one. */
export function showInferredLabel(label) {
  if (label === null || fields.label.value || schema?.labels_apart) return;
  fields.label.options[0].text = `${formatColumnTitle(label)} (inferred)`;
}

/** Updates the controls that depend on other fields, and saves the options for a reload. */
function syncFormState() {
  for (const checkbox of columnChecklist.querySelectorAll("input")) {
    checkbox.disabled = checkbox.value === fields.label.value;
  }
  fields.cross_validate.closest("label").hidden = ALWAYS_CROSS_VALIDATED_METHODS.includes(fields.method.value);
  session.set("options", String(getFormOptions()));
}

fields.label.oninput = () => {
  fields.positive.value = "";
};
form.addEventListener("input", syncFormState);
setFormOptions(session.get("options") ?? "");
