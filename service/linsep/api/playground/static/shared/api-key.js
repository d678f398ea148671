// Storage of the API key, and the dialog that prompts for it after the first 401 response.

import { getElement } from "./dom.js";
import { session } from "./session.js";

const dialog = getElement("key-dialog");
const input = getElement("key");
/** The promise of the open dialog, which concurrent requests share. Null while the dialog is closed. */
let pendingPrompt = null;
let hasDeclined = false;

export const getApiKey = () => session.get("key");

function storeApiKey(apiKey) {
  session.set("key", apiKey);
  getElement("key-change").hidden = !apiKey;
  getElement("key-forget").hidden = !apiKey;
}

/** Resolves to true if the user enters a key or clears the stored one, and to false if the dialog is cancelled. */
export function promptForApiKey({ wasRejected = false } = {}) {
  pendingPrompt ??= new Promise((resolve) => {
    getElement("key-invalid").hidden = !wasRejected;
    dialog.returnValue = "";
    input.value = "";
    dialog.onclose = () => {
      const action = dialog.returnValue;
      if (action === "use") storeApiKey(input.value.trim());
      if (action === "forget") storeApiKey(null);
      hasDeclined = action !== "use";
      input.value = "";
      pendingPrompt = null;
      resolve(action !== "");
    };
    dialog.showModal();
  });
  return pendingPrompt;
}

/**
 * Handles a 401 response to a request that carried `rejectedKey`, which is null if it carried none.
 * Resolves to true if there is another key to retry with.
 */
export async function replaceRejectedApiKey(rejectedKey) {
  if (getApiKey() === rejectedKey) storeApiKey(null);
  if (!getApiKey() && (pendingPrompt || !hasDeclined)) await promptForApiKey({ wasRejected: rejectedKey !== null });
  return getApiKey() !== null;
}

getElement("key-form").onsubmit = (event) => {
  event.preventDefault();
  dialog.close("use");
};
getElement("key-cancel").onclick = () => dialog.close("");
getElement("key-forget").onclick = () => dialog.close("forget");
storeApiKey(getApiKey());
