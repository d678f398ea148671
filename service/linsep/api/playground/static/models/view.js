// The "Models" view: shows and deletes stored models.

import { renderReport } from "../report/report.js";
import { callApi, getModelPath } from "../shared/api.js";
import { createElement, getElement, setChildren } from "../shared/dom.js";
import { loadRegion } from "../shared/regions.js";
import { renderButton, renderHint } from "../shared/widgets.js";
import { setSelectedModel, showModelList } from "./list.js";

const reportRegion = getElement("model");

function renderDeleteButton({ model_id, name }) {
  const errorRegion = createElement("div.stack");
  const deleteModel = async () => {
    await callApi({ path: getModelPath(model_id), method: "DELETE" });
    location.replace("#models");
    getElement("model-list").focus();
  };
  const button = renderButton("Delete", () => {
    if (confirm(`Delete ${name ?? model_id} permanently?`)) loadRegion(errorRegion, deleteModel);
  });
  return [button, errorRegion];
}

async function loadModelReport(name, signal) {
  if (!name) return renderHint("Choose a model to see its report and predict with it.");
  setChildren(reportRegion, createElement("p.loading", {}, "Loading"));
  const model = await callApi({ path: getModelPath(name) }, signal);
  setSelectedModel(model.model_id);
  return renderReport(model, { view: "models", actions: renderDeleteButton(model) });
}

/** `name` is a model's id or alias, or "". `isEntering` is true if another view was active. */
export async function showModelsView({ name }, isEntering) {
  getElement("models-view").classList.toggle("has-selection", name !== "");
  setSelectedModel(null);
  // Selecting a model does not reload the list, so that its open pages and scroll position are preserved.
  if (isEntering || !name) showModelList();
  const isShown = await loadRegion(reportRegion, (signal) => loadModelReport(name, signal));
  if (isShown && name) reportRegion.focus();
}
