// The report on a model. It is rendered from the model document alone, so it is the same after a reload.

import { createElement } from "../shared/dom.js";
import { getCurrentRoute, setRoute } from "../shared/route.js";
import { renderAccuracySummary } from "./accuracy.js";
import { renderEffectsSection } from "./effects.js";
import { renderNotesSection } from "./notes.js";
import { createPredictSection } from "./predict.js";
import { renderProvenanceSection } from "./provenance.js";
import { renderRowsSection } from "./rows.js";
import { renderConfusionSection } from "./threshold.js";
import { renderVerdictSection } from "./verdict.js";

/** Returns null if `view` is not active, or if the URL has no threshold strictly between 0 and 1. */
function getThresholdFromRoute(view) {
  const route = getCurrentRoute();
  if (route.view !== view) return null;
  const threshold = Number(route.query.get("threshold"));
  return threshold > 0 && threshold < 1 ? threshold : null;
}

/**
 * `applyFix(fix)` refits the model's file, and is undefined if that file is not selected.
 * `actions` are extra elements for the last section.
 */
export function renderReport(model, { view, applyFix, actions }) {
  // Overrides the model's threshold, unless it is null.
  let threshold = model.calibration ? getThresholdFromRoute(view) : null;
  const getPredictOptions = () => (threshold === null ? {} : { threshold });
  const predictSection = createPredictSection(model, getPredictOptions);
  const setThreshold = (newThreshold) => {
    threshold = newThreshold;
    predictSection.clearResult();
    setRoute({ view, name: getCurrentRoute().name, query: getPredictOptions() });
  };
  return createElement(
    "article.stack.large-gap",
    {},
    renderAccuracySummary(model),
    renderVerdictSection(model),
    renderNotesSection(model, applyFix),
    renderEffectsSection(model),
    renderConfusionSection(model, threshold, setThreshold),
    predictSection.element,
    renderRowsSection(model),
    renderProvenanceSection(model, actions),
  );
}
