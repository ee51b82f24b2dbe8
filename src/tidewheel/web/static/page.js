// What every page does: stay live, swap views in place, send forms and show dialogs.
//
// The server renders everything. A part of a page marked `data-live` is brought up to date by
// asking for the same address again, as a fragment, and patching the differences in.

const settings = document.documentElement.dataset;
const FRAGMENT = { headers: { "X-Fragment": "1" } };
const RECONNECT_MS = 2000;

export const timeZone = settings.zone ?? "UTC";

/** @param {string} selector @param {ParentNode} within */
export function find(selector, within = document) {
  return /** @type {HTMLElement} */ (within.querySelector(selector));
}

/** @param {Event} event @param {string} selector */
export function closest(event, selector) {
  const found = event.target instanceof Element ? event.target.closest(selector) : null;
  return /** @type {HTMLElement | null} */ (found);
}

/** @template {keyof HTMLElementTagNameMap} Tag @param {Tag} tag */
export function make(tag, className = "", text = "") {
  return Object.assign(document.createElement(tag), { className, textContent: text });
}

/** Set only the attributes that differ, since even an idle write costs a repaint.
 * @param {Element} element @param {Record<string, string | null>} attributes */
export function assign(element, attributes) {
  for (const [name, value] of Object.entries(attributes)) {
    if (value === null) element.removeAttribute(name);
    else if (element.getAttribute(name) !== value) element.setAttribute(name, value);
  }
}

/** This page's address with another selection. @param {Record<string, string>} selection */
export function addressOf(selection) {
  return `${location.pathname}?${new URLSearchParams(selection)}`;
}

/** @param {string} html */
function parse(html) {
  return Object.assign(make("template"), { innerHTML: html }).content;
}

/** @param {string} address @param {RequestInit} options */
export async function ask(address, options = {}) {
  const response = await fetch(address, { ...FRAGMENT, ...options }).catch(() => {
    throw new Error("The server cannot be reached. Check that it is running.");
  });
  if (response.status === 401 || response.redirected) location.reload();
  if (response.ok) return response;
  const problem = await response.json().catch(() => ({}));
  throw new Error(typeof problem.detail === "string" ? problem.detail : response.statusText);
}

/** @param {string} address @param {RequestInit} options */
export async function fragment(address, options = {}) {
  return parse(await (await ask(address, options)).text());
}

/** Make `old` look like `fresh`, keeping focus, scrolling and whatever is marked `data-keep`.
 * @param {Node} old @param {Node} fresh */
function morph(old, fresh) {
  if (old.isEqualNode(fresh)) return;
  if (!(old instanceof Element && fresh instanceof Element)) {
    old.nodeValue = fresh.nodeValue;
    return;
  }
  if (old.hasAttribute("data-keep")) return;
  for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
    if (name !== "open") assign(old, { [name]: fresh.getAttribute(name) });
  }
  const idOf = (/** @type {Node} */ node) => (node instanceof Element ? node.id : "");
  const keyed = new Map([...old.children].map((child) => [child.id, child]));
  const loose = [...old.childNodes].filter((child) => !idOf(child));
  const wanted = [...fresh.childNodes].map((child) => {
    const twin = idOf(child) ? keyed.get(idOf(child)) : loose.shift();
    if (twin?.nodeName !== child.nodeName) return child;
    morph(twin, child);
    return twin;
  });
  const kept = new Set(wanted);
  for (const child of [...old.childNodes]) if (!kept.has(child)) child.remove();
  wanted.forEach((child, at) => {
    if (old.childNodes[at] !== child) old.insertBefore(child, old.childNodes[at] ?? null);
  });
}

/** @param {DocumentFragment} fresh */
function patch(fresh) {
  for (const region of fresh.querySelectorAll("[data-live]")) {
    const old = document.getElementById(region.id);
    if (old) morph(old, region);
  }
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

// Staying live

let refreshes = 0;

async function refresh() {
  const mine = ++refreshes;
  const fresh = await fragment(location.href);
  if (mine !== refreshes) return;
  patch(fresh);
  document.dispatchEvent(new Event("refreshed"));
}

let isResting = false;
let isBehind = false;

/** Refresh, then rest eight times as long as it took, so that a busy page stays cheap. */
async function catchUp() {
  isBehind = isResting;
  if (isResting || document.querySelector("[data-row]:checked")) return;
  isResting = true;
  const began = performance.now();
  await refresh().catch(() => {}); // the "not live" mark already says that the server is away
  setTimeout(
    () => {
      isResting = false;
      if (isBehind) catchUp();
    },
    Math.min(2000, 8 * (performance.now() - began)),
  );
}

/** @type {WebSocket | null} */
let socket = null;
/** @type {WindowRequest | null} */
let gridWindow = null;

/** Tell the server what this page shows, and whether to send that even if nothing changes.
 * @param {WindowRequest | null} wanted */
export function watch(wanted = gridWindow, isStale = false) {
  gridWindow = wanted;
  if (isStale) settings.stamp = "stale";
  if (socket?.readyState !== WebSocket.OPEN) return;
  socket.send(JSON.stringify({ stamp: settings.stamp, window: gridWindow }));
}

/** @param {Pulse} pulse */
function onPulse(pulse) {
  settings.stamp = pulse.stamp;
  patch(parse(pulse.regions));
  const event = new CustomEvent("pulse", { detail: pulse, cancelable: true });
  if (document.dispatchEvent(event) && document.querySelector("[data-follow]")) catchUp();
}

function connect() {
  if (socket || document.hidden || !settings.socket) return;
  socket = new WebSocket(new URL(settings.socket, location.href).href.replace(/^http/, "ws"));
  socket.onopen = () => {
    find("#offline").hidden = true;
    watch();
  };
  socket.onmessage = (event) => onPulse(JSON.parse(event.data));
  socket.onclose = (event) => {
    socket = null;
    if (event.code === 1000) return connect();
    find("#offline").hidden = false;
    setTimeout(() => catchUp().then(connect), RECONNECT_MS);
  };
}

document.addEventListener("visibilitychange", () => {
  if (document.hidden) socket?.close(1000);
  else connect();
});

// Moving about

function onMoved() {
  document.dispatchEvent(new Event("moved"));
  refresh().catch(complain);
}

/** Show another view of this page without loading it again. @param {string} address */
export function go(address, replace = false) {
  history[replace ? "replaceState" : "pushState"](null, "", address);
  onMoved();
}

let shownQuery = location.search;
document.addEventListener("moved", () => (shownQuery = location.search));
addEventListener("popstate", () => location.search === shownQuery || onMoved());

// Dialogs and forms

const dialog = /** @type {HTMLDialogElement} */ (find("#dialog"));

/** Load the page again, since the DAG's tasks have changed; but not under a form being filled. */
export function startAgain() {
  if (dialog.open) dialog.onclose = () => location.reload();
  else location.reload();
}

/** @param {string} address */
async function openDialog(address) {
  dialog.replaceChildren(find(".sheet", await fragment(address)));
  if (!dialog.open) dialog.showModal();
}

/** @param {HTMLFormElement} form @param {HTMLElement | null} button */
function queryOf(form, button = null) {
  const fields = [...new FormData(form, button)].map(([name, value]) => [name, String(value)]);
  return new URLSearchParams(fields.filter(([, value]) => value));
}

/** @param {HTMLFormElement} form @param {HTMLElement | null} button */
async function send(form, button) {
  const address = button?.getAttribute("formaction") ?? form.getAttribute("action") ?? "";
  const body = new FormData(form, button);
  const response = await ask(address, { method: "POST", body });
  /** @type {{message?: string, dialog?: string, location?: string}} */
  const answer = await response.json();
  if (answer.dialog) return openDialog(answer.dialog);
  if (answer.location) {
    sessionStorage.setItem("toast", answer.message ?? "");
    return location.assign(answer.location);
  }
  dialog.close();
  if (answer.message) toast(answer.message);
  if (form.querySelector("[data-row]")) form.reset();
  // A form that was opened at its own address has no page behind it to bring up to date.
  const back = form.closest(".page > .sheet")?.querySelector("[data-cancel]");
  if (back) return location.assign(back.getAttribute("href") ?? "/");
  await refresh();
}

document.addEventListener("submit", async (event) => {
  const form = /** @type {HTMLFormElement} */ (event.target);
  const button = event.submitter;
  if (form.hasAttribute("data-plain")) return;
  event.preventDefault();
  if (form.getAttribute("method") !== "post") return go(`?${queryOf(form, button)}`);
  const question = button?.dataset.confirm;
  if (form.ariaBusy || (question && !(await confirmed(question, button.textContent ?? "")))) return;
  form.ariaBusy = "true";
  await send(form, button).catch((error) => {
    const slot = form.querySelector(".form-error");
    if (slot) slot.textContent = error.message;
    else complain(error);
  });
  form.ariaBusy = null;
});

/** @param {string} question @param {string} verb @returns {Promise<boolean>} */
function confirmed(question, verb) {
  const box = /** @type {HTMLDialogElement} */ (find("#confirm"));
  find("p", box).textContent = question;
  find("[value=yes]", box).textContent = verb;
  box.returnValue = "";
  box.showModal();
  return new Promise((resolve) => (box.onclose = () => resolve(box.returnValue === "yes")));
}

let previews = 0;

/** Show what a form would do as it stands. @param {HTMLFormElement} form */
async function preview(form) {
  const mine = ++previews;
  const fresh = await fragment(`${form.dataset.preview}?${queryOf(form)}`);
  if (mine === previews) patch(fresh);
}

let typing = 0;

document.addEventListener("input", (event) => {
  const field = /** @type {HTMLInputElement} */ (event.target);
  const form = field.form;
  if (field.dataset.cookie) {
    const keep = "path=/; max-age=31536000; samesite=lax";
    document.cookie = `${field.dataset.cookie}=${encodeURIComponent(field.value)}; ${keep}`;
    return location.reload();
  }
  if (!form) return;
  if (field.hasAttribute("data-all-rows")) {
    for (const box of form.querySelectorAll("input")) {
      if (box.hasAttribute("data-row")) box.checked = field.checked;
    }
  }
  clearTimeout(typing);
  typing = setTimeout(() => {
    if (form.dataset.preview) preview(form).catch(complain);
    if (form.hasAttribute("data-filter")) go(`?${queryOf(form)}`, true);
  }, 120);
});

document.addEventListener("click", (event) => {
  for (const menu of document.querySelectorAll("details.menu[open]")) {
    if (closest(event, "details.menu") !== menu) menu.removeAttribute("open");
  }
  if (event.ctrlKey || event.metaKey || event.shiftKey) return;
  const target = closest(event, "[data-swap], [data-dialog], dialog [data-cancel]");
  if (!target) return;
  event.preventDefault();
  if (target.dataset.dialog) openDialog(target.dataset.dialog).catch(complain);
  else if (target.hasAttribute("data-cancel")) dialog.close();
  else go(target.getAttribute("href") ?? "");
});

document.addEventListener("keydown", (event) => {
  if (event.key === "Escape" && !document.querySelector("dialog[open]")) {
    find("details.menu[open] summary, [data-escape]")?.click();
  } else if (event.key === "/" && !closest(event, "input, textarea, select")) {
    event.preventDefault();
    find("input[type=search]")?.focus();
  }
});

/** The browser alone knows the viewer's zone and every other one. */
function offerZones() {
  const picker = /** @type {HTMLSelectElement} */ (find("#zone"));
  const local = Intl.DateTimeFormat().resolvedOptions().timeZone;
  const add = (/** @type {string[]} */ zones) => {
    const offered = new Set([...picker.options].map((option) => option.value));
    picker.append(...zones.filter((zone) => !offered.has(zone)).map((zone) => new Option(zone)));
  };
  add([local]);
  picker.addEventListener("focus", () => add(Intl.supportedValuesOf("timeZone")), { once: true });
}

offerZones();
connect();
const carried = sessionStorage.getItem("toast");
sessionStorage.removeItem("toast");
if (carried) toast(carried);
