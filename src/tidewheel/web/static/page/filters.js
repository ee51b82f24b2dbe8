// Forms that filter. The address says what is shown, and their fields follow it.

import { go } from "./moving.js";

/** @param {HTMLFormElement} form @param {HTMLElement | null} button */
export function queryOf(form, button = null) {
  const fields = [...new FormData(form, button)].map(([name, value]) => [name, String(value)]);
  return new URLSearchParams(fields.filter(([, value]) => value));
}

/** Show what the form asks for, in the order that was chosen. @param {HTMLFormElement} form
 * @param {HTMLElement | null} button */
export function applyFilters(form, button, replace = false) {
  const query = queryOf(form, button);
  const sort = new URLSearchParams(location.search).get("sort");
  if (sort) query.set("sort", sort);
  go(`?${query}`, replace);
}

function followAddress() {
  const query = new URLSearchParams(location.search);
  for (const field of document.querySelectorAll("[data-filter] [name]:not([type=hidden])")) {
    const wanted = query.get(field.getAttribute("name") ?? "") ?? "";
    if (field instanceof HTMLSelectElement) {
      const options = [...field.options];
      const chosen = options.find((option) => option.value === wanted);
      field.value = (chosen ?? options.find((option) => option.defaultSelected))?.value ?? "";
    } else if (field instanceof HTMLInputElement) {
      if (field.type === "radio" || field.type === "checkbox") field.checked = field.value === wanted;
      else field.value = wanted;
    }
  }
}

addEventListener("popstate", () => {
  followAddress();
  document.addEventListener("refreshed", followAddress, { once: true }); // for a list's default
});
