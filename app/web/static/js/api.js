// Calls to the service. Addresses are relative, so the page also works under a proxy's prefix.

import { askForKey, keyHeader } from "./key.js";

/** `status` is 0 where no reply came. */
export class ApiError extends Error {
  constructor(status, problem) {
    super(problem?.detail ?? (status ? `The service answered ${status}.` : UNREACHABLE));
    this.status = status;
    this.errors = problem?.errors ?? [{ pointer: "", detail: this.message }];
  }
}

const UNREACHABLE = "The service cannot be reached.";

// XMLHttpRequest, because fetch does not report an upload's progress.
function send(method, path, { body, headers, signal, onProgress, type = "json" }) {
  return new Promise((resolve, reject) => {
    signal?.throwIfAborted();
    const request = new XMLHttpRequest();
    const abort = () => request.abort();
    request.open(method, `v1/${path}`);
    request.responseType = type;
    for (const header of Object.entries({ ...headers, ...keyHeader() })) {
      request.setRequestHeader(...header);
    }
    request.upload.onprogress = (event) => onProgress?.(event.loaded / event.total);
    request.onload = () => resolve(request);
    request.onerror = () => reject(new ApiError(0));
    request.onabort = () => reject(signal?.reason ?? new ApiError(0));
    request.onloadend = () => signal?.removeEventListener("abort", abort);
    signal?.addEventListener("abort", abort);
    request.send(body);
  });
}

export async function call(method, path, options = {}) {
  const sent = keyHeader().Authorization;
  const { status, response } = await send(method, path, options);
  if (status < 400) return response;
  if (status !== 401) throw new ApiError(status, response);
  if (sent === keyHeader().Authorization) await askForKey(); // or one was given meanwhile
  return call(method, path, options);
}

export const get = (path, signal) => call("GET", path, { signal });

export const post = (path, json) =>
  call("POST", path, {
    body: JSON.stringify(json),
    headers: { "Content-Type": "application/json" },
  });

export function upload(file, reading, options) {
  const query = new URLSearchParams({ name: file.name, ...reading });
  return call("POST", `datasets?${query}`, { body: file, ...options });
}
