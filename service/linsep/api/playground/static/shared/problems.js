// Renders a problem document (an error response) as an alert, with a button for each recovery action.

import { getApiKey, promptForApiKey } from "./api-key.js";
import { createElement } from "./dom.js";
import { describeFix } from "./options.js";
import { renderButton } from "./widgets.js";

// Messages by problem type. The API's own messages refer to headers, settings and routes that the page does not show.
const MESSAGES = {
  unauthorized: "This service requires an API key.",
  forbidden: "This key is read-only: it can view models and predict, but not draw, fit or delete.",
  "not-found": "The resource does not exist. It may have been deleted.",
  "in-use": "Clients may be using the model through an alias, so it was not deleted.",
  busy: "The service is overloaded.",
};
const AUTH_PROBLEM_TYPES = ["unauthorized", "forbidden"];

export function renderFixButtons(fixes, applyFix) {
  if (!applyFix || !fixes?.length) return null;
  const buttons = fixes.map((fix) => renderButton(describeFix(fix), () => applyFix(fix)));
  return createElement("div.row", {}, buttons);
}

function getMessage({ type, detail, message }) {
  // A 403 without an API key rejects the page's host or origin, and only `detail` gives the reason.
  if (type === "forbidden" && !getApiKey()) return detail ?? message;
  return MESSAGES[type] ?? detail ?? message;
}

function renderDetails(problem, applyFix) {
  const { fixes, problems = [] } = problem;
  if (problems.length <= 1) return [createElement("p", {}, getMessage(problem)), renderFixButtons(fixes, applyFix)];
  const items = problems.map((item) =>
    createElement("li.stack", {}, createElement("p", {}, item.detail), renderFixButtons(item.fixes, applyFix)),
  );
  return [
    createElement("ol.stack", {}, items),
    applyFix && fixes && renderButton("Fix them all", () => applyFix(fixes[0]), "primary"),
  ];
}

function renderRetryButtons({ type, status }, retry) {
  const isTransient = !status || status === 429 || status >= 500;
  const retryWithNewKey = async () => {
    if (await promptForApiKey()) retry();
  };
  return [
    AUTH_PROBLEM_TYPES.includes(type) && renderButton("Enter a key", retryWithNewKey),
    isTransient && renderButton("Try again", retry),
  ];
}

/** `retry()` resends the request, and `applyFix(fix)` resends it with the options of `fix`. Both are optional. */
export function renderProblem(problem, { retry, applyFix } = {}) {
  const { title = "Unexpected error" } = problem;
  return createElement(
    "div.problem",
    { role: "alert" },
    createElement("strong", {}, title),
    renderDetails(problem, applyFix),
    retry && renderRetryButtons(problem, retry),
  );
}
