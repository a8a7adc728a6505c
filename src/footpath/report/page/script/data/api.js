// The explorer's data source: the JSON API of `footpath serve`.

import { getStorage } from "../dom.js";
import { addUnicodeLabels } from "../names.js";
import { applyChanges } from "../router.js";

const TOKEN_KEY = `footpath-token:${location.pathname}`;
let token = getStorage().getItem(TOKEN_KEY);

export class ApiError extends Error {
  /** `status` is the HTTP status, or 0 if there was no response. `nearest` lists pages like `given`. */
  constructor(status, { error, given, nearest }) {
    super(error);
    Object.assign(this, { status, given, nearest });
  }
}

export function setToken(value) {
  token = value;
  getStorage().setItem(TOKEN_KEY, value);
}

/** Returns the successful response for `resource`. The URL is relative, so a proxy may add a path prefix. */
export async function requestResource(resource, parameters = {}, signal = null) {
  const url = `api/${resource}?${applyChanges(new URLSearchParams(), parameters)}`;
  const headers = token ? { "X-Footpath-Token": encodeURIComponent(token) } : {};
  const response = await fetch(url, { signal, headers }).catch((error) => {
    signal?.throwIfAborted();
    throw new ApiError(0, { error: `The server did not respond (${error.message}). Is it still running?` });
  });
  if (response.ok) return response;
  const body = await response
    .json()
    .catch(() => ({ error: `The server returned status ${response.status}.` }));
  throw new ApiError(response.status, body);
}

export async function fetchResource(resource, parameters, signal) {
  const data = await (await requestResource(resource, parameters, signal)).json();
  addUnicodeLabels(data.unicode_labels);
  return data;
}
