// The server renders everything. A part of a page marked `data-live` is brought up to date by
// asking for the same address again, as a fragment, and patching the differences in.

import { assign } from "./dom.js";
import { fragment } from "./server.js";

let isTouched = false; // what a finger last touched stays "hovered"
addEventListener("pointerover", (event) => (isTouched = event.pointerType === "touch"));

/** @param {Element} rows */
export function isInUse(rows) {
  return (!isTouched && rows.matches(":hover")) || !!rows.querySelector("[data-row]:checked");
}

/** Bring each row up to date where it stands. None comes or goes; one that has left is dimmed.
 * @param {Element} old @param {Element} fresh */
function holdRows(old, fresh) {
  const keyOf = (/** @type {Element} */ row) => row.id || row.querySelector("a")?.href;
  const [before, after] = [[...old.children], [...fresh.children]];
  const keys = after.map(keyOf);
  old.toggleAttribute("data-held", `${before.map(keyOf)}` !== `${keys}`);
  for (const row of before) {
    const at = keys.indexOf(keyOf(row));
    if (at < 0) row.toggleAttribute("data-left", true);
    else {
      keys.splice(at, 1);
      morph(row, after.splice(at, 1)[0], false);
    }
  }
}

/** Make `old` look like `fresh`, keeping focus, scrolling and whatever is marked `data-keep`.
 * @param {Node} old @param {Node} fresh @param {boolean} mayMoveRows */
function morph(old, fresh, mayMoveRows) {
  if (old.isEqualNode(fresh)) return;
  if (!(old instanceof Element && fresh instanceof Element)) {
    old.nodeValue = fresh.nodeValue;
    return;
  }
  if (old.hasAttribute("data-keep")) return;
  for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
    if (name !== "open") assign(old, { [name]: fresh.getAttribute(name) });
  }
  if (!mayMoveRows && old.matches("tbody, [data-rows]") && isInUse(old)) return holdRows(old, fresh);
  const idOf = (/** @type {Node} */ node) => (node instanceof Element ? node.id : "");
  const keyed = new Map([...old.children].map((child) => [child.id, child]));
  const loose = [...old.childNodes].filter((child) => !idOf(child));
  const wanted = [...fresh.childNodes].map((child) => {
    const twin = idOf(child) ? keyed.get(idOf(child)) : loose.shift();
    if (twin?.nodeName !== child.nodeName) return child;
    morph(twin, child, mayMoveRows);
    return twin;
  });
  const kept = new Set(wanted);
  for (const child of [...old.childNodes]) if (!kept.has(child)) child.remove();
  wanted.forEach((child, at) => {
    if (old.childNodes[at] !== child) old.insertBefore(child, old.childNodes[at] ?? null);
  });
}

/** @param {DocumentFragment} fresh */
export function patch(fresh, mayMoveRows = true) {
  for (const region of fresh.querySelectorAll("[data-live]")) {
    const old = document.getElementById(region.id);
    if (old) morph(old, region, mayMoveRows);
  }
}

let refreshes = 0;
let isAskedFor = false; // by the user, who then expects rows to move

export async function refresh(isUnasked = false) {
  const mine = ++refreshes;
  isAskedFor ||= !isUnasked;
  const fresh = await fragment(location.href);
  if (mine !== refreshes) return;
  patch(fresh, isAskedFor);
  isAskedFor = false;
  document.dispatchEvent(new Event("refreshed"));
}
