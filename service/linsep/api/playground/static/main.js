// Entry point: shows the view that the URL fragment selects.

import { showDrawView } from "./draw/view.js";
import { showFileView } from "./file/view.js";
import { showModelsView } from "./models/view.js";
import { promptForApiKey } from "./shared/api-key.js";
import { getElement } from "./shared/dom.js";
import { getCurrentRoute, getNavLink, saveRoute } from "./shared/route.js";

const VIEWS = { draw: showDrawView, file: showFileView, models: showModelsView };

function showCurrentView() {
  const route = getCurrentRoute();
  const isEntering = getElement(`${route.view}-view`).hidden;
  for (const view of Object.keys(VIEWS)) {
    getNavLink(view).ariaCurrent = view === route.view ? "page" : null;
    getElement(`${view}-view`).hidden = view !== route.view;
  }
  saveRoute(route);
  VIEWS[route.view](route, isEntering);
}

addEventListener("hashchange", showCurrentView);
addEventListener("pageshow", (event) => {
  // A page restored from the back/forward cache may show a model that has since been deleted.
  if (event.persisted) showCurrentView();
});
getElement("key-change").onclick = async () => {
  if (await promptForApiKey()) showCurrentView();
};
showCurrentView();
