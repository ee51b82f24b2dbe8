// Acting once: on a double click, on Back, and on a second try after an answer was lost.

const DOUBLE_CLICK_MS = 600;

/** @type {WeakMap<HTMLFormElement, string>} */
const tokens = new WeakMap();
const arrival = /** @type {PerformanceNavigationTiming | undefined} */ (
  performance.getEntriesByType("navigation")[0]
);
/** @type {string | undefined} */
let tokenBeforeBack = arrival?.type === "back_forward" ? history.state?.once : undefined;

/** Whether the form was opened at its own address, with no page behind it.
 * @param {HTMLFormElement} form */
export function isOwnPage(form) {
  return form.matches(".page > .sheet");
}

/** The server acts once on all that it gets with the same token and the same fields.
 * @param {HTMLFormElement} form */
export function tokenOf(form) {
  const earlier = tokens.get(form) ?? (isOwnPage(form) ? tokenBeforeBack : undefined);
  const token = earlier ?? crypto.getRandomValues(new Uint32Array(4)).join("-");
  tokens.set(form, token);
  if (isOwnPage(form)) history.replaceState({ once: token }, "");
  return token;
}

/** Whatever the form sends next is meant as another action. @param {HTMLFormElement} form */
export function renewToken(form) {
  tokens.delete(form);
  tokenBeforeBack = undefined;
}

let guardTimer = 0;
/** @type {Element | null} */
let guarded = null;

/** Have buttons let the second half of a double click pass, whichever is under it by then.
 * @param {Element | null} pressed */
export function guardButtons(pressed = null) {
  guarded = pressed;
  document.documentElement.toggleAttribute("data-just-pressed", true);
  clearTimeout(guardTimer);
  guardTimer = setTimeout(dropGuard, DOUBLE_CLICK_MS);
}

export function dropGuard() {
  guarded = null;
  document.documentElement.removeAttribute("data-just-pressed");
}

/** A key can press it again, where the pointer cannot. @param {Element} button */
export function wasJustPressed(button) {
  return guarded === button;
}

let [pressedX, pressedY] = [0, 0];
addEventListener("pointerdown", (event) => ([pressedX, pressedY] = [event.x, event.y]));
addEventListener("pointermove", ({ x, y }) => {
  if (guarded && Math.hypot(x - pressedX, y - pressedY) > 12) dropGuard();
});
