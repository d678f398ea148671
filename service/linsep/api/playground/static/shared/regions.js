// Asynchronous rendering into a container element, such that a stale response never replaces a newer one.

import { setChildren } from "./dom.js";
import { renderProblem } from "./problems.js";

/** Maps each region to the AbortController of its most recent load. */
const controllers = new WeakMap();

/** Empties `region`, and aborts its pending load. */
export function clearRegion(region) {
  controllers.get(region)?.abort();
  setChildren(region);
  region.ariaBusy = "false";
}

/**
 * Aborts the pending load of `region`, then fills it with the result of `renderContent(signal)`, or with the problem
 * that it rejects with. `applyFix` handles the problem's fix buttons. Resolves to false if this load was aborted.
 */
export async function loadRegion(region, renderContent, applyFix) {
  controllers.get(region)?.abort();
  const controller = new AbortController();
  controllers.set(region, controller);
  region.ariaBusy = "true";
  const retry = () => loadRegion(region, renderContent, applyFix);
  const content = await renderContent(controller.signal).catch((problem) =>
    renderProblem(problem, { retry, applyFix }),
  );
  if (controller.signal.aborted) return false;
  setChildren(region, content);
  region.ariaBusy = "false";
  return true;
}
