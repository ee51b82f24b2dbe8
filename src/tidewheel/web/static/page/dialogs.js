// Forms shown over the page, and questions asked before a change.

import { closest, find } from "./dom.js";
import { guardButtons } from "./once.js";
import { complain, fragment } from "./server.js";

export const dialog = /** @type {HTMLDialogElement} */ (find("#dialog"));

/** Load the page again, since its subject has changed or gone; but not under an open form. */
export function startAgain() {
  if (dialog.open) dialog.onclose = () => location.reload();
  else location.reload();
}

/** @param {string} address */
export async function openDialog(address) {
  dialog.replaceChildren(find(".sheet", await fragment(address)));
  if (!dialog.open) dialog.showModal();
}

/** @param {string} question @param {string} verb @returns {Promise<boolean>} */
export function confirmed(question, verb) {
  const box = /** @type {HTMLDialogElement} */ (find("#confirm"));
  find("p", box).textContent = question;
  find("[value=yes]", box).textContent = verb;
  box.returnValue = "";
  box.showModal();
  return new Promise((resolve) => (box.onclose = () => resolve(box.returnValue === "yes")));
}

document.addEventListener("click", (event) => {
  const target = closest(event, "[data-dialog], dialog [data-cancel]");
  if (!target) return;
  event.preventDefault();
  guardButtons(target);
  if (target.dataset.dialog) openDialog(target.dataset.dialog).catch(complain);
  else dialog.close();
});
