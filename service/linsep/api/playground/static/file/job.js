// Starts, polls and cancels an asynchronous fit.

import { callApi, getModelPath } from "../shared/api.js";
import { createElement } from "../shared/dom.js";
import { renderButton } from "../shared/widgets.js";

const INITIAL_POLL_INTERVAL_MS = 100;
const MAX_POLL_INTERVAL_MS = 1000;
const POLL_BACKOFF_FACTOR = 1.2;

const getJobPath = (jobId) => `jobs/${encodeURIComponent(jobId)}`;

export const isJobId = (name) => name.startsWith("j_");

/** Resolves to the job's id. Takes no AbortSignal: an aborted request would leave a job that cannot be cancelled. */
export async function startJob(request) {
  const job = await callApi({ ...request, headers: { Prefer: "respond-async" } });
  return job.job_id;
}

export const cancelJob = (jobId) => callApi({ path: getJobPath(jobId), method: "DELETE" });

/** Cancels the job, and deletes its model if it has already finished. */
export async function discardJob(jobId) {
  const { model_id } = await cancelJob(jobId);
  if (model_id) await callApi({ path: getModelPath(model_id), method: "DELETE" });
}

/** Resolves to the job in its terminal state. Calls `onProgress(job)` after each earlier poll. */
export async function pollJob(jobId, onProgress, signal) {
  let intervalMs = INITIAL_POLL_INTERVAL_MS;
  while (true) {
    const job = await callApi({ path: getJobPath(jobId) }, signal);
    if (!["pending", "running"].includes(job.state)) return job;
    onProgress(job);
    await new Promise((resolve) => setTimeout(resolve, intervalMs));
    intervalMs = Math.min(POLL_BACKOFF_FACTOR * intervalMs, MAX_POLL_INTERVAL_MS);
  }
}

function formatJobStatus({ state, progress }) {
  if (state === "pending") return "Queued";
  return progress > 0 ? `${Math.floor(100 * progress)}% done` : "Running";
}

/** Returns { element, updateProgress }, where `updateProgress` takes a job. */
export function createProgressCard(title, onCancel) {
  const progressBar = createElement("progress", { ariaLabel: "Progress" });
  const statusText = createElement("span.hint", {}, "Uploading the file");
  const updateProgress = (job) => {
    if (job.progress > 0) progressBar.value = job.progress;
    statusText.textContent = formatJobStatus(job);
  };
  const cancelButton = renderButton("Cancel", (event) => {
    // The second click of a double click on a fix button may hit this button, which replaces it.
    if (event.detail < 2) onCancel();
  });
  const heading = createElement("h2", { role: "status" }, title);
  const footer = createElement("div.row.space-between", {}, statusText, cancelButton);
  const element = createElement("div.summary.progress", {}, heading, progressBar, footer);
  return { element, updateProgress };
}
