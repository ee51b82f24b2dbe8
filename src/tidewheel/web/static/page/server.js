// Asking the server for something, and saying how it went.

import { find, make, parse } from "./dom.js";

const FRAGMENT = { headers: { "X-Fragment": "1" } };

export class Refusal extends Error {
  /** @param {string} message @param {number} status */
  constructor(message, status) {
    super(message);
    this.status = status;
  }
}

/** @param {string} address @param {RequestInit} options */
export async function ask(address, options = {}) {
  const response = await fetch(address, { ...FRAGMENT, ...options }).catch(() => {
    throw new Error("The server cannot be reached. Check that it is running.");
  });
  if (response.status === 401 || response.redirected) location.reload();
  if (response.ok) return response;
  const problem = await response.json().catch(() => ({}));
  const message = typeof problem.detail === "string" ? problem.detail : response.statusText;
  throw new Refusal(message || `The server answered ${response.status}.`, response.status);
}

/** @param {string} address @param {RequestInit} options */
export async function fragment(address, options = {}) {
  return parse(await (await ask(address, options)).text());
}

/** @param {string} message */
export function toast(message, kind = "") {
  const note = make("p", `toast ${kind}`, message);
  find("#toasts").replaceChildren(note);
  setTimeout(() => note.remove(), kind ? 12000 : 5000);
}

/** @param {Error} error */
export function complain(error) {
  toast(error.message, "problem");
}
