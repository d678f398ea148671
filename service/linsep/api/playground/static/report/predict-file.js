// Batch prediction: uploads a file to /predict, and offers the result as a CSV download.

import { callApi } from "../shared/api.js";
import { createElement } from "../shared/dom.js";
import { formatQuery, mergeOptions } from "../shared/options.js";
import { loadRegion } from "../shared/regions.js";
import { renderButton } from "../shared/widgets.js";

/** Renders a free-text field, since an error message may recommend any option of /predict. */
function renderOptionsForm(query, onSubmit) {
  const input = createElement("input", { value: formatQuery(query), placeholder: "header=false&echo=id" });
  const handleSubmit = (event) => {
    event.preventDefault();
    onSubmit(new URLSearchParams(input.value.trim()));
  };
  return createElement(
    "form.row",
    { onsubmit: handleSubmit },
    createElement("label.inline", {}, "Options for this file", input),
    createElement("button", {}, "Predict again"),
  );
}

async function loadDownloadLink(request, signal) {
  const csv = await callApi(request, signal);
  const href = URL.createObjectURL(new Blob([csv], { type: "text/csv" }));
  return createElement("a", { href, download: "predictions.csv" }, `Download the predictions for ${request.file.name}`);
}

/** Renders the button that opens the file chooser. The download link or the error appears in `resultRegion`. */
export function renderPredictFileButton({ model_id }, getPredictOptions, resultRegion) {
  const predictFile = (file, query) => {
    const request = {
      path: "predict",
      query: mergeOptions(query, { model_id, ...getPredictOptions() }),
      file,
      headers: { Accept: "text/csv" },
    };
    const linkRegion = createElement("div", {}, createElement("p.loading", {}, `Predicting ${file.name}`));
    const optionsForm = renderOptionsForm(query, (editedQuery) => predictFile(file, editedQuery));
    const applyFix = (fix) => predictFile(file, mergeOptions(query, fix));
    loadRegion(resultRegion, async () => [linkRegion, optionsForm]);
    loadRegion(linkRegion, (signal) => loadDownloadLink(request, signal), applyFix);
  };
  const fileInput = createElement("input", { type: "file" });
  fileInput.onchange = () => {
    predictFile(fileInput.files[0], []);
    fileInput.value = "";
  };
  return renderButton("Predict a file…", () => fileInput.click());
}
