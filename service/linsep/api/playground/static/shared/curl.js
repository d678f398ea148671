// Renders a request as a curl command for a POSIX shell.

import { getApiKey } from "./api-key.js";
import { buildUrl } from "./api.js";
import { createElement } from "./dom.js";

const quoteShellArgument = (text) => `'${text.replaceAll("'", "'\\''")}'`;

// curl -F treats ";" and "," as separators unless the file name is in double quotes.
const quoteFormFileName = (name) => `"${name.replace(/["\\]/g, "\\$&")}"`;

function formatCurlCommand(request) {
  const lines = [`curl ${quoteShellArgument(buildUrl(request))}`];
  if (getApiKey()) lines.push('-H "Authorization: Bearer $LINSEP_API_KEY"');
  for (const [name, value] of Object.entries(request.headers ?? {})) {
    lines.push(`-H ${quoteShellArgument(`${name}: ${value}`)}`);
  }
  if (request.json) lines.push(`-d ${quoteShellArgument(JSON.stringify(request.json))}`);
  if (request.file) lines.push(`-F ${quoteShellArgument(`file=@${quoteFormFileName(request.file.name)}`)}`);
  return lines.join(" \\\n  ");
}

/** Resolves to false if permission is denied, or if there is no Clipboard API, as over plain HTTP. */
async function copyToClipboard(text) {
  try {
    await navigator.clipboard.writeText(text);
    return true;
  } catch {
    return false;
  }
}

export function renderCurlPanel(request) {
  const properties = { tabIndex: 0, role: "region", ariaLabel: "curl command" };
  const command = createElement("pre.code.curl", properties, formatCurlCommand(request));
  const copyButton = createElement("button.link", { type: "button", ariaLive: "polite" }, "Copy");
  copyButton.onclick = async () => {
    getSelection().selectAllChildren(command);
    const isCopied = await copyToClipboard(command.textContent);
    copyButton.textContent = isCopied ? "Copied" : "Selected";
  };
  const header = createElement("div.panel-header", {}, createElement("strong", {}, "curl command"), copyButton);
  return createElement("div.panel", {}, header, command);
}
