// The "Fit a file" view. The route's name is the job's id while the fit runs, and then the model's id.

import { renderReport } from "../report/report.js";
import { fetchRowLocations } from "../report/rows.js";
import { callApi, getModelPath } from "../shared/api.js";
import { renderCurlPanel } from "../shared/curl.js";
import { createElement, getElement, setChildren } from "../shared/dom.js";
import { mergeOptions } from "../shared/options.js";
import { loadRegion } from "../shared/regions.js";
import { getCurrentRoute, setRoute } from "../shared/route.js";
import { session } from "../shared/session.js";
import { buildFitQuery, getFormOptions, setFormOptions, setSchema, showInferredLabel } from "./form.js";
import { cancelJob, createProgressCard, discardJob, isJobId, pollJob, startJob } from "./job.js";

const MAX_COMPARED_COLUMNS = 1000;

const fileInput = getElement("file-input");
const form = getElement("options");
const reportRegion = getElement("report");
const introduction = [...reportRegion.children];
/**
 * The selected file as { file, schemaPromise, requestsById }, or null.
 * `requestsById` maps the id of each job and model of this file to its /fit request.
 */
let upload = null;
/** A promise of the id of the running job, or null. */
let jobIdPromise = null;
/** The id of the job or model in `reportRegion`, or "" if there is none. */
let displayedId = "";

function renderCancelledMessage() {
  const heading = createElement("h2", {}, "Cancelled");
  const message = createElement("p", {}, "The fit was stopped, and no model was stored.");
  return createElement("div.summary", {}, heading, message);
}

/** Resolves to null on failure: /fit reports the same error for this file. */
const fetchSchema = (file, query) => callApi({ path: "columns", query, file }).catch(() => null);

/** "Fit again" is disabled while it would repeat the displayed fit, so that a double click creates one model. */
function setRefitEnabled(isEnabled) {
  getElement("refit").disabled = !(isEnabled && upload);
}

function applyFix(fix) {
  setFormOptions(mergeOptions(getFormOptions(), fix));
  startFit();
}

/** Returns undefined if the job or model `id` is not of the selected file, since a fix has to upload it again. */
const getFixHandler = (id) => (id === "" || upload?.requestsById.has(id) ? applyFix : undefined);

function enableRefitAndRethrow(problem) {
  setRefitEnabled(true);
  throw problem;
}

function cancelFit() {
  const cancelledJobIdPromise = jobIdPromise;
  jobIdPromise = null;
  setDisplayedId("");
  setRefitEnabled(true);
  setChildren(reportRegion, renderCancelledMessage());
  loadRegion(reportRegion, async () => {
    // If the submission failed, there is no job to discard.
    await cancelledJobIdPromise?.then(discardJob, () => {});
    return renderCancelledMessage();
  });
}

function setDisplayedId(id, routeOptions) {
  displayedId = id;
  setRoute({ view: "file", name: id }, routeOptions);
}

/** Shows a progress card, and returns the function that updates it. */
function showProgress() {
  const title = upload ? `Fitting ${upload.file.name}` : "Fitting";
  const { element, updateProgress } = createProgressCard(title, cancelFit);
  setChildren(reportRegion, element);
  return updateProgress;
}

async function loadModelReport(modelId, signal) {
  const model = await callApi({ path: getModelPath(modelId) }, signal);
  const request = upload?.requestsById.get(modelId);
  if (request) {
    showInferredLabel(model.label);
    await fetchRowLocations(model, request, signal);
  }
  return renderReport(model, { view: "file", applyFix: getFixHandler(modelId) });
}

async function loadJobReport(jobId, signal) {
  jobIdPromise = Promise.resolve(jobId);
  const updateProgress = showProgress();
  const { state, error, model_id } = await pollJob(jobId, updateProgress, signal);
  jobIdPromise = null;
  if (state === "cancelled") return renderCancelledMessage();
  if (error) throw error;
  const request = upload?.requestsById.get(jobId);
  if (request) upload.requestsById.set(model_id, request);
  const report = await loadModelReport(model_id, signal);
  if (!signal.aborted) setDisplayedId(model_id);
  return report;
}

/** Shows the report of the job or model `id`, or the introduction if `id` is "". Resolves to false if aborted. */
function showReport(id) {
  const loadReport = isJobId(id) ? loadJobReport : loadModelReport;
  const renderContent = async (signal) => (id ? loadReport(id, signal).catch(enableRefitAndRethrow) : introduction);
  return loadRegion(reportRegion, renderContent, getFixHandler(id));
}

async function refreshSchema(file, query) {
  const schema = await fetchSchema(file, query);
  if (schema && upload.file === file) setSchema(schema);
}

/** Submits the upload with the form's options, and resolves to the job's id. */
async function submitFit({ file, schemaPromise, requestsById }, signal) {
  const schema = await schemaPromise;
  signal.throwIfAborted();
  const options = getFormOptions();
  const request = { path: "fit", query: buildFitQuery(options, schema?.options), file };
  setFormOptions(options);
  setChildren(getElement("file-curl"), renderCurlPanel(request));
  // "Other options" such as `sheet` can change the columns.
  if (form.elements.others.value) refreshSchema(file, request.query);
  const jobId = await startJob(request);
  requestsById.set(jobId, request);
  return jobId;
}

function startFit() {
  jobIdPromise?.then(cancelJob).catch(() => {});
  setDisplayedId("", { addHistoryEntry: displayedId !== "" });
  // Prevent a layout shift, which would move another element under the second click of a double click.
  reportRegion.style.setProperty("--previous-height", `${reportRegion.offsetHeight}px`);
  const runFit = async (signal) => {
    setRefitEnabled(false);
    showProgress();
    jobIdPromise = submitFit(upload, signal);
    const jobId = await jobIdPromise.catch(enableRefitAndRethrow);
    if (signal.aborted) return;
    setDisplayedId(jobId);
    // showReport aborts `signal`, so the result of this function is not rendered.
    const isShown = await showReport(jobId);
    if (isShown) reportRegion.scrollIntoView();
  };
  loadRegion(reportRegion, runFit, applyFix);
  reportRegion.focus({ preventScroll: true });
}

/** Fetches the schema of `file`. Resets all options but `method` if its columns differ from the previous file's. */
async function loadSchema(file) {
  const schema = await fetchSchema(file);
  if (upload.file !== file) return schema;
  const previousColumns = session.get("columns");
  const currentColumns = JSON.stringify(schema?.columns.count ?? schema?.columns.slice(0, MAX_COMPARED_COLUMNS) ?? file.name);
  session.set("columns", currentColumns);
  if (previousColumns !== null && previousColumns !== currentColumns) {
    setFormOptions({ method: getFormOptions().get("method") });
  }
  setSchema(schema);
  return schema;
}

function selectFile(file) {
  if (!file) return;
  upload = { file, schemaPromise: loadSchema(file), requestsById: new Map() };
  setChildren(getElement("file-name"), file.name);
  if (getCurrentRoute().view !== "file") {
    displayedId = "";
    location.hash = "file";
  }
  startFit();
}

export function showFileView({ name: id }) {
  // Preserve content that has no id: an upload in progress, or its error.
  if (id === "" && displayedId === "") return;
  displayedId = id;
  setRefitEnabled(true);
  showReport(id);
}

fileInput.onchange = () => {
  selectFile(fileInput.files[0]);
  // Reset the input, so that selecting the same file again fires "change".
  fileInput.value = "";
};
form.addEventListener("input", () => setRefitEnabled(true));
form.onsubmit = (event) => {
  event.preventDefault();
  startFit();
};

for (const type of ["dragover", "dragleave", "drop"]) {
  document.addEventListener(type, (event) => {
    if (!event.dataTransfer.types.includes("Files")) return;
    event.preventDefault();
    document.body.classList.toggle("drag-over", type === "dragover");
    if (type === "drop") selectFile(event.dataTransfer.files[0]);
  });
}
