// URL serialization and undo history of a scene. A scene is the state of the view:
// { viewport, H, M, method, customHyperplane }. In the URL, the first is `frame`, and the last is `own` and `margin`.

import { getElement } from "../shared/dom.js";
import { formatQuery } from "../shared/options.js";
import { setRoute } from "../shared/route.js";
import { session } from "../shared/session.js";
import { METHODS } from "./methods.js";
import { VIEWPORTS } from "./viewport.js";

const MAX_UNDO_STEPS = 100;

const serializePositions = (positions) => positions.join(";");

const parsePositions = (text) => (text ? text.split(";").map((pair) => pair.split(",").map(Number.parseFloat)) : []);

/** Returns `name` if it is a key of `choices`, and otherwise the first key. */
const parseChoice = (choices, name) => (Object.hasOwn(choices, name) ? name : Object.keys(choices)[0]);

function serializeScene({ viewport, H, M, method, customHyperplane }) {
  const query = { method, frame: viewport, H: serializePositions(H), M: serializePositions(M) };
  if (customHyperplane) {
    query.own = serializePositions(customHyperplane.endpoints);
    query.margin = customHyperplane.margin;
  }
  return formatQuery(query);
}

/** Does not validate positions: the caller must check them against the viewport. */
export function parseScene(queryString) {
  const query = new URLSearchParams(queryString);
  const customHyperplane = { endpoints: parsePositions(query.get("own")), margin: query.get("margin") };
  return {
    viewport: parseChoice(VIEWPORTS, query.get("frame")),
    H: parsePositions(query.get("H")),
    M: parsePositions(query.get("M")),
    method: parseChoice(METHODS, query.get("method")),
    customHyperplane: query.has("own") ? customHyperplane : null,
  };
}

/** `entries` are serialized scenes, oldest first, and `index` selects the current one. */
const undoHistory = session.get("undo-history") ?? { entries: [], index: -1 };

function setHistoryIndex(index) {
  undoHistory.index = index;
  session.set("undo-history", undoHistory);
  getElement("undo").disabled = index === 0;
  getElement("redo").disabled = index === undoHistory.entries.length - 1;
}

/** Writes `scene` to the URL. If it differs from the current entry, appends it and discards the redo entries. */
export function saveScene(scene) {
  const entry = serializeScene(scene);
  let { index } = undoHistory;
  if (entry !== undoHistory.entries[index]) {
    undoHistory.entries = [...undoHistory.entries.slice(0, index + 1), entry].slice(-MAX_UNDO_STEPS - 1);
    index = undoHistory.entries.length - 1;
  }
  setHistoryIndex(index);
  setRoute({ view: "draw", query: entry });
}

/** Moves by `offset` entries (-1 to undo, 1 to redo), and returns that scene. Returns null if there is none. */
export function stepHistory(offset) {
  const index = undoHistory.index + offset;
  if (!undoHistory.entries[index]) return null;
  setHistoryIndex(index);
  return parseScene(undoHistory.entries[index]);
}
