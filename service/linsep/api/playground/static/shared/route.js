// Routing by URL fragment, #VIEW/NAME?QUERY. A route is { view, name, query }.
// Each navigation link points to the most recent route of its view.

import { formatQuery } from "./options.js";
import { session } from "./session.js";

const navLinks = new Map([...document.querySelectorAll("nav a")].map((link) => [link.hash.slice(1), link]));

export const getNavLink = (view) => navLinks.get(view);

export function getCurrentRoute() {
  const [, view, name, query] = /^#?([^/?]*)\/?([^?]*)\??(.*)/.exec(location.hash);
  return { view: navLinks.has(view) ? view : "draw", name, query: new URLSearchParams(query) };
}

function formatRoute({ view, name, query = [] }) {
  const queryString = formatQuery(query);
  let hash = `#${view}`;
  if (name) hash += `/${name}`;
  if (queryString) hash += `?${queryString}`;
  return hash;
}

/** Records `route` as the most recent route of its view. */
export function saveRoute(route) {
  const hash = formatRoute(route);
  getNavLink(route.view).href = hash;
  session.set(`route:${route.view}`, hash);
}

/**
 * Updates the URL to match content that is already rendered, without firing `hashchange`. The URL is unchanged if
 * another view is active. With `addHistoryEntry`, Back returns to the previous route.
 */
export function setRoute(route, { addHistoryEntry = false } = {}) {
  saveRoute(route);
  if (getCurrentRoute().view !== route.view) return;
  if (addHistoryEntry) history.pushState(null, "", formatRoute(route));
  else history.replaceState(null, "", formatRoute(route));
}

for (const [view, link] of navLinks) link.href = session.get(`route:${view}`) ?? link.hash;
