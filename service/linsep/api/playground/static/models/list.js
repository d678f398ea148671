// The paginated list of stored models, newest first.

import { formatMethod, formatNonDefaultOptions } from "../report/provenance.js";
import { callApi } from "../shared/api.js";
import { createElement, getElement } from "../shared/dom.js";
import { formatCount, formatList, formatPercent } from "../shared/format.js";
import { formatColumnTitle } from "../shared/options.js";
import { loadRegion } from "../shared/regions.js";
import { session } from "../shared/session.js";
import { formatVerdict, renderButton } from "../shared/widgets.js";

const PAGE_SIZE = 20;
const listRegion = getElement("model-list");
let selectedModelId = null;

function renderAccuracy({ held_out_accuracy }) {
  if (held_out_accuracy === null) return null;
  return createElement("b", { title: "On held-out rows" }, `${formatPercent(held_out_accuracy)} accuracy`);
}

function renderListItem(model) {
  const classes = formatList(model.classes, 3);
  const target = model.label === null ? classes : `${formatColumnTitle(model.label)}: ${classes}`;
  const summary = [formatVerdict(model.separable)];
  if (model.rows) summary.push(formatCount(model.rows, "row"));
  summary.push(formatCount(model.feature_count, "feature"));
  const createdAt = new Date(model.created_at).toLocaleString([], { dateStyle: "medium", timeStyle: "medium" });
  const link = createElement(
    "a",
    { href: `#models/${model.model_id}`, ariaCurrent: model.model_id === selectedModelId },
    createElement("span.title", {}, createElement("strong", {}, model.name ?? classes), renderAccuracy(model)),
    model.name && createElement("span", {}, target),
    createElement("span", {}, [formatMethod(model), ...formatNonDefaultOptions(model)].join(" · ")),
    createElement("span.hint", {}, summary.join(" · ")),
    createElement("span.hint", {}, createdAt),
  );
  return createElement("li", {}, link);
}

function renderEmptyState() {
  const link = createElement("a", { href: "#file" }, "Fit a file");
  return createElement("p", {}, "No models are stored. ", link, " to create one.");
}

/** Renders a button that replaces itself with the page `pageNumber`. */
function renderPageLoader(pageNumber, cursor) {
  const region = createElement("div.stack", {}, renderButton("Older models", showPage));
  async function showPage() {
    session.set("pages", pageNumber);
    const isShown = await loadRegion(region, (signal) => loadPages(pageNumber, cursor, signal));
    if (isShown) region.querySelector("a")?.focus();
  }
  return region;
}

/** Renders the page `pageNumber` (1-based), and any later pages that were opened earlier in this tab. */
async function loadPages(pageNumber, cursor, signal) {
  const query = { limit: PAGE_SIZE };
  if (cursor) query.cursor = cursor;
  const { models, next } = await callApi({ path: "models", query }, signal);
  if (models.length === 0) return cursor ? null : renderEmptyState();
  const list = createElement("ul.models", {}, models.map(renderListItem));
  if (!next) return list;
  if (pageNumber < session.get("pages")) return [list, await loadPages(pageNumber + 1, next, signal)];
  return [list, renderPageLoader(pageNumber + 1, next)];
}

export function setSelectedModel(modelId) {
  selectedModelId = modelId;
  for (const link of listRegion.querySelectorAll(".models a")) link.ariaCurrent = link.hash === `#models/${modelId}`;
}

export async function showModelList() {
  const heading = createElement("strong", {}, "Stored models");
  await loadRegion(listRegion, async (signal) => [heading, await loadPages(1, null, signal)]);
  setSelectedModel(selectedModelId);
  const selectedLink = listRegion.querySelector("[aria-current=true]");
  if (selectedLink) listRegion.scrollTop = selectedLink.offsetTop - listRegion.clientHeight / 2;
}
