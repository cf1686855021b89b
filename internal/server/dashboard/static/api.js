// Calls the HTTP API with this tab's token.

import { moment, toQuery } from "./route.js";

const tokenKey = "muster.token";
const timeoutMs = 30_000;

/** A failed call. Its status is 0 if no answer came from muster, and the outcome is then unknown. */
export class Fault extends Error {
  constructor(status, error) {
    super(error.message);
    Object.assign(this, error, { status });
  }
}

const noAnswer = () => new Fault(0, { code: "no_answer", message: "The server did not answer.", retryable: true });

export const token = () => sessionStorage.getItem(tokenKey);
export const setToken = (value) => sessionStorage.setItem(tokenKey, value);
export const forgetToken = () => sessionStorage.removeItem(tokenKey);

/** Resolves to the response of a call that succeeded. */
export async function send(path, { headers, signal = AbortSignal.timeout(timeoutMs), ...options } = {}) {
  headers = { Authorization: `Bearer ${token()}`, ...headers };
  const response = await fetch(`../v1/${path}`, { ...options, headers, signal, cache: "no-store" }).catch(() => null);
  if (response?.ok) return response;
  const refusal = await response?.json().catch(() => null);
  throw refusal?.error?.code ? new Fault(response.status, refusal.error) : noAnswer();
}

const envelope = async (response) => (await response).json().catch(() => Promise.reject(noAnswer()));

/** Reads the present. */
export function get(path, query = {}) {
  const search = toQuery(query);
  return envelope(send(search.size ? `${path}?${search}` : path, {}));
}

/** Reads the moment that the page shows. */
export const read = (path, query) => get(path, { ...query, at: moment() });

export const post = (path, body = {}, headers = {}) =>
  envelope(send(path, { method: "POST", body: JSON.stringify(body), headers: { "Content-Type": "application/json", ...headers } }));

/** Stands in for a read that this token may not make, where a view can do without it. */
export const ifForbidden = (fallback) => (error) => (error.status === 403 ? fallback : Promise.reject(error));
