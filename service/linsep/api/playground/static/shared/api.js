// HTTP client of the service. A request is { path, method, query, json, file, headers }; only `path` is required.

import { getApiKey, replaceRejectedApiKey } from "./api-key.js";

/** Resolves `path` relative to the page, so that requests work under a reverse proxy's path prefix. */
export function buildUrl({ path, query = [] }) {
  const url = new URL(path, document.baseURI);
  url.search = new URLSearchParams(query);
  return url.href;
}

export const getModelPath = (name) => `models/${encodeURIComponent(name)}`;

async function sendRequest(request, apiKey, signal) {
  const headers = { ...request.headers };
  if (apiKey) headers.Authorization = `Bearer ${apiKey}`;
  let body;
  if (request.json) {
    headers["Content-Type"] = "application/json";
    body = JSON.stringify(request.json);
  } else if (request.file) {
    body = new FormData();
    body.append("file", request.file);
  }
  const method = request.method ?? (body ? "POST" : "GET");
  try {
    const response = await fetch(buildUrl(request), { method, headers, body, signal });
    const isJson = response.status !== 204 && response.headers.get("Content-Type")?.includes("json");
    const content = await (isJson ? response.json() : response.text());
    return { response, content };
  } catch {
    const fileAdvice = request.file ? " If the file has changed since you chose it, choose it again." : "";
    throw { title: "No response from the service", detail: `Check that it is running, and try again.${fileAdvice}` };
  }
}

/**
 * Resolves to the response body: parsed if it is JSON, otherwise as text. Rejects with a problem document,
 * { type, title, detail, fixes }. On status 401, prompts for an API key and retries.
 */
export async function callApi(request, signal) {
  const apiKey = getApiKey();
  const { response, content } = await sendRequest(request, apiKey, signal);
  if (response.ok) return content;
  if (response.status === 401 && (await replaceRejectedApiKey(apiKey))) return callApi(request, signal);
  throw content.detail ? content : { title: `Error ${response.status}`, detail: response.statusText };
}
