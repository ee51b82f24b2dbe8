// The Grid: tasks by runs. Only what is in view exists in the page, whatever the history's size.
//
// A run has an index in its DAG's history. Gaps and waiting intervals are columns between runs,
// learnt as windows of runs arrive, so a column's place is its run's index plus those before it.

import { addressOf, ask, assign, closest, complain, find, make } from "./page.js";
import { startAgain, timeZone, watch } from "./page.js";

const COLUMN = 32;
const ROW = 26;
const BAR = 34;
// Windows of runs and ranges of rows move in steps, so that scrolling seldom changes them.
const BLOCK = 20;
const ROW_BLOCK = 6;
const FOLD_GROUPS_FROM = 80;

const grid = find("#grid");
const [top, body, names] = [".grid-top", ".grid-body", ".grid-names"].map((each) => find(each));
/** @type {DiagramData & {window: GridWindow, selected: number | null}} */
const initial = JSON.parse(find("#diagram-data").textContent ?? "");
const { rows, letters } = initial;
const outlined = rows.length;

const folded = new Set(rows.length < FOLD_GROUPS_FROM ? [] : rows.filter((row) => row.is_group));
/** @type {number[]} */
let shownRows = [];
let loaded = initial.window;
/** Columns with no run, by the index of the run that follows them. @type {Map<number, Stretch[]>} */
let stretches = new Map();
let selection = new URLSearchParams(location.search);
let cursor = { place: -1, row: -1 }; // row -1 is the column's head

// Places

/** @param {number} index */
function placeOf(index) {
  let place = index;
  for (const [before, some] of stretches) if (before <= index) place += some.length;
  return place;
}

/** @param {number} place @returns {{index: number, column?: RunColumn | Stretch}} */
function columnAt(place) {
  let index = place;
  for (const [before, some] of stretches) {
    if (index < before) break;
    if (index < before + some.length) return { index: before, column: some[index - before] };
    index -= some.length;
  }
  return { index, column: loaded.runs[index - loaded.first] };
}

function placesInView() {
  const first = Math.floor(grid.scrollLeft / COLUMN);
  const count = Math.ceil((grid.clientWidth - names.offsetWidth) / COLUMN);
  return { first, count, last: Math.min(first + count, placeOf(loaded.total) - 1) };
}

function isFollowing() {
  return placesInView().last >= placeOf(loaded.total - 1);
}

function resize() {
  const width = `calc(var(--names) + ${placeOf(loaded.total) * COLUMN + 12}px)`;
  top.style.width = body.style.width = width;
  body.style.height = `${shownRows.length * ROW + 8}px`;
  body.style.setProperty("--rows", `${shownRows.length * ROW}px`);
  find("#no-runs").hidden = placeOf(loaded.total) > 0;
}

/** Put a run near the right edge, leaving room for what waits after it. @param {number} index */
function reveal(index) {
  const { count } = placesInView();
  grid.scrollLeft = (placeOf(index) + 2 + Math.floor(count / 3) - count) * COLUMN;
}

// Words

const MONTHS = "Jan Feb Mar Apr May Jun Jul Aug Sep Oct Nov Dec".split(" ");
const zoned =
  timeZone === "UTC" // which is usual, and spares loading the browser's tables of zones
    ? null
    : new Intl.DateTimeFormat("sv", { timeZone, dateStyle: "short", timeStyle: "short" });

/** As 2026-05-01 09:00, in the chosen zone. @param {string} time */
const local = (time) => zoned?.format(new Date(time)) ?? time.slice(0, 16).replace("T", " ");

/** @typedef {(at: string) => string} Label Part of a time that is already `local`. */
/** @type {Label} */
const monthName = (at) => MONTHS[Number(at.slice(5, 7)) - 1];
/** @type {Label} */
const dayNumber = (at) => String(Number(at.slice(8, 10)));
/** @type {Record<"hours" | "days", {tick: Label, band: Label}>} */
const AXES = {
  hours: {
    tick: (at) => at.slice(11),
    band: (at) => `${monthName(at)} ${dayNumber(at)}, ${at.slice(0, 4)}`,
  },
  days: { tick: dayNumber, band: (at) => `${monthName(at)} ${at.slice(0, 4)}` },
};

/** Runs a day or more apart are labelled by day under their month; others by time under their day. */
function axis() {
  const regular = (/** @type {RunColumn} */ run) => (run.run_type === "manual" ? [] : [run]);
  const columns = loaded.runs.flatMap((run) => [...run.before, ...regular(run)]);
  columns.push(...(loaded.after ?? []));
  const times = columns.map((column) => Date.parse(column.first));
  const isDaily = times.length > 1 && times.slice(1).every((at, i) => at - times[i] >= 23 * 36e5);
  return isDaily ? AXES.days : AXES.hours;
}

/** @param {RunColumn | Stretch} column */
function describe(column) {
  const [from, to] = [column.first, column.end].map(local);
  const covers = from === to ? `at ${from}` : `covers ${from} to ${to}`;
  if (column.kind !== "run") return `${column.kind === "gap" ? "Never run" : "Waiting"}: ${covers}`;
  const state = column.is_frozen ? `${column.state}, frozen by a pause` : column.state;
  return `Run ${column.run_id}: ${state}, ${covers}`;
}

/** @param {RunColumn | Stretch} column @returns {Record<string, string>} */
function selecting(column) {
  if (column.kind === "run") return { dag_run_id: column.run_id };
  return { [column.kind]: column.first, until: column.last };
}

/** @param {OutlineRow} row */
function rowKey(row) {
  return row.is_group ? "group_id" : "task_id";
}

// Drawing

/** Give `parent` exactly `count` children. @param {HTMLElement} parent @param {number} count
 * @param {() => HTMLElement} create */
function children(parent, count, create) {
  while (parent.childElementCount > count) parent.lastElementChild?.remove();
  while (parent.childElementCount < count) parent.append(create());
  return /** @type {HTMLElement[]} */ ([...parent.children]);
}

function listRows() {
  /** @param {OutlineRow} row @returns {boolean} */
  const isHidden = ({ parent }) =>
    parent >= 0 && (folded.has(rows[parent]) || isHidden(rows[parent]));
  shownRows = [...rows.keys()].filter((at) => !isHidden(rows[at]));
  names.dataset.drawn = "";
}

/** @param {number} from @param {number[]} range */
function drawNames(from, range) {
  const drawn = `${from} ${range.length} ${selection}`;
  if (names.dataset.drawn === drawn) return;
  names.dataset.drawn = drawn;
  names.style.paddingTop = `${from * ROW}px`;
  children(names, range.length, () => make("a")).forEach((name, offset) => {
    const row = rows[range[offset]];
    name.textContent = row.is_mapped ? `${row.label} [ ]` : row.label;
    name.style.setProperty("--depth", String(row.depth));
    assign(name, {
      class: `grid-name ${range[offset] < outlined ? "" : "former"}`,
      href: addressOf({ [rowKey(row)]: row.id }),
      title: row.id,
      role: row.is_group ? "button" : null,
      "aria-expanded": row.is_group ? String(!folded.has(row)) : null,
      "aria-current": selection.get(rowKey(row)) === row.id ? "true" : null,
      "data-group": row.is_group ? String(range[offset]) : null,
      "data-swap": row.is_group ? null : "",
    });
  });
}

function createColumn() {
  const head = make("a", "grid-head");
  head.append(...["band", "bar", "cell", "tick"].map((part) => make("span", part)));
  head.dataset.swap = "";
  return { head, cells: make("div", "grid-column"), drawn: "" };
}

/** @param {HTMLElement} head @param {RunColumn | Stretch} column
 * @param {{band: string, tick: string, height: number}} look */
function drawHead(head, column, look) {
  const [band, bar, mark, tick] = /** @type {HTMLElement[]} */ ([...head.children]);
  const state = column.kind !== "run" ? column.kind : column.is_frozen ? "frozen" : column.state;
  const label = describe(column);
  const href = addressOf(selecting(column));
  assign(head, { href, title: label, "aria-label": label, "data-run-state": state });
  assign(mark, { "data-state": state });
  if (band.textContent !== look.band) band.textContent = look.band;
  if (tick.textContent !== look.tick) tick.textContent = look.tick;
  bar.style.height = `${look.height}px`;
}

/** @param {HTMLElement} parent @param {RunColumn | Stretch} column @param {number[]} range */
function drawCells(parent, column, range) {
  if (column.kind !== "run") return parent.replaceChildren();
  const { states, instances, former } = column.cells;
  const isSelected = selection.get("dag_run_id") === column.run_id;
  const address = addressOf(selecting(column));
  children(parent, range.length, () => make("a", "cell")).forEach((cell, offset) => {
    const row = rows[range[offset]];
    const state = letters[states[range[offset]] ?? former[row.id]] ?? "absent";
    const count = row.is_group ? undefined : instances[row.id];
    const words = state === "none" ? "no state" : state;
    const label = `${row.id}: ${words}${count ? `, ${count} mapped` : ""}, ${column.run_id}`;
    assign(cell, {
      href: `${address}&${rowKey(row)}=${encodeURIComponent(row.id)}`,
      title: label,
      tabindex: "-1",
      "aria-label": label,
      "aria-current": isSelected && selection.get(rowKey(row)) === row.id ? "true" : null,
      "data-state": state,
      "data-many": count || row.is_group ? "" : null,
      "data-swap": "",
    });
  });
}

/** @type {Map<number, ReturnType<typeof createColumn>>} */
const columns = new Map();
let firstRow = 0;

function draw() {
  const view = placesInView();
  firstRow = Math.max(0, Math.floor(grid.scrollTop / ROW / ROW_BLOCK) * ROW_BLOCK - 2);
  const rowCount = Math.ceil(grid.clientHeight / ROW) + ROW_BLOCK;
  const range = shownRows.slice(firstRow, firstRow + rowCount);
  const { scrollLeft } = grid; // read once: after a change, each read lays the page out again
  const { tick, band } = axis();
  const longest = Math.max(0.001, ...loaded.runs.map((run) => run.seconds ?? 0));
  const spare = [...columns].filter(([place]) => place < view.first || place > view.last);
  for (const [place] of spare) columns.delete(place);
  let lastBand = { text: "", place: -9 };

  for (let place = view.first; place <= view.last; place++) {
    const { column } = columnAt(place);
    const shown = columns.get(place) ?? spare.pop()?.[1] ?? createColumn();
    columns.set(place, shown);
    const { head, cells } = shown;
    if (!head.isConnected) {
      top.append(head);
      body.append(cells);
    }
    head.hidden = cells.hidden = !column;
    if (!column) continue;

    const at = local(column.first);
    const text = band(at);
    const startsBand = text !== lastBand.text && place * COLUMN >= scrollLeft - 4;
    if (startsBand && place - lastBand.place < 3) {
      const crowded = /** @type {ReturnType<typeof createColumn>} */ (columns.get(lastBand.place));
      find(".band", crowded.head).textContent = crowded.drawn = "";
    }
    if (startsBand) lastBand = { text, place };
    const isRun = column.kind === "run";
    const look = {
      band: startsBand ? text : "",
      tick: !isRun && column.is_folded ? "…" : tick(at),
      height: isRun && column.seconds ? 2 + Math.round((column.seconds / longest) * BAR) : 0,
    };
    const identity = isRun ? [column.run_id, column.revision, column.is_frozen] : column;
    const drawn = JSON.stringify([place, identity, look, firstRow, range.length, `${selection}`]);
    if (shown.drawn === drawn) continue;
    shown.drawn = drawn;

    const isSelected = Object.entries(selecting(column)).every(([k, v]) => selection.get(k) === v);
    for (const part of [head, cells]) {
      part.style.left = `calc(var(--names) + ${place * COLUMN}px)`;
      assign(part, {
        "data-place": String(place),
        "data-kind": isRun ? column.run_type : column.kind,
        "data-selected": isSelected ? "" : null,
      });
    }
    cells.style.paddingTop = `${firstRow * ROW}px`;
    drawHead(head, column, look);
    drawCells(cells, column, range);
  }
  for (const [, { head, cells }] of spare) for (const part of [head, cells]) part.remove();
  // One stop for Tab; the arrow keys go on from there.
  for (const [place, { head }] of columns) assign(head, { tabindex: place === view.last ? "0" : "-1" });
  drawNames(firstRow, range);
}

// Loading

/** @param {GridWindow} window */
function learn(window) {
  const kept = [...stretches].filter(
    ([index]) =>
      index < Math.min(loaded.total, window.total) &&
      (index < window.first || index >= window.first + window.runs.length),
  );
  /** @type {[number, Stretch[]][]} */
  const fresh = window.runs.map((run, offset) => [window.first + offset, run.before]);
  fresh.push([window.total, window.after ?? stretches.get(loaded.total) ?? []]);
  const all = [...kept, ...fresh].filter(([, some]) => some.length);
  stretches = new Map(all.sort(([a], [b]) => a - b));
  loaded = window;

  const formerIds = new Set(window.runs.flatMap((run) => Object.keys(run.cells.former)));
  for (const row of rows.slice(outlined)) formerIds.delete(row.id);
  const plain = { depth: 0, parent: -1, is_group: false, is_mapped: false, operator: "" };
  for (const id of formerIds) rows.push({ ...plain, id, label: id, upstream: [], edge_labels: {} });
  if (formerIds.size) listRows();
}

/** Take in a window, keeping the same runs in view. @param {GridWindow} window */
function accept(window) {
  if (window.shape !== loaded.shape) return startAgain();
  if (window.revision < loaded.revision) watch(undefined, true); // overtaken by a pulse
  const follows = isFollowing() && window.total !== loaded.total && !selection.has("dag_run_id");
  const anchor = columnAt(placesInView().last).index;
  const before = placeOf(anchor);
  const wasAtStart = grid.scrollLeft === 0;
  const sameHistory = window.total === loaded.total;
  learn(window);
  resize();
  if (follows) reveal(loaded.total - 1);
  else if (sameHistory && !wasAtStart) grid.scrollLeft += (placeOf(anchor) - before) * COLUMN;
  draw();
}

/** @returns {WindowRequest} */
function wantedWindow() {
  const view = placesInView();
  const limit = (Math.ceil(view.count / BLOCK) + 1) * BLOCK;
  if (isFollowing() && !selection.has("dag_run_id")) return { first: null, limit };
  const first = Math.max(0, Math.floor(columnAt(view.first).index / BLOCK - 0.5) * BLOCK);
  return { first, limit: limit + BLOCK };
}

let watched = "";
let isLoading = false;

async function load() {
  const wanted = wantedWindow();
  if (watched !== JSON.stringify(wanted)) watch(wanted);
  watched = JSON.stringify(wanted);
  const view = placesInView();
  const first = Math.min(columnAt(view.first).index, Math.max(0, loaded.total - 1));
  const end = Math.min(columnAt(view.last).index + 1, loaded.total);
  if (isLoading || (first >= loaded.first && end <= loaded.first + loaded.runs.length)) return;
  isLoading = true;
  try {
    const start = wanted.first === null ? "" : `&first=${wanted.first}`;
    accept(await (await ask(`${grid.dataset.columns}?limit=${wanted.limit}${start}`)).json());
  } finally {
    isLoading = false;
  }
  if (watched !== JSON.stringify(wantedWindow())) await load();
}

function update() {
  draw();
  load().catch(complain);
}

document.addEventListener("pulse", (event) => {
  const { grid: window } = /** @type {CustomEvent<Pulse>} */ (event).detail;
  if (!window) return;
  const selected = () => loaded.runs.find((run) => run.run_id === selection.get("dag_run_id"));
  const before = selected();
  accept(window);
  load().catch(complain);
  // The panel is fetched again only if what it shows may have changed.
  const after = selected();
  const isSame = before?.revision === after?.revision && before?.is_frozen === after?.is_frozen;
  if (!selection.size || (before && isSame)) event.preventDefault();
});

document.addEventListener("moved", () => {
  selection = new URLSearchParams(location.search);
  update();
});

// The panel takes its room from the Grid, which must not hide the column that opened it.
new ResizeObserver(() => {
  const place = Number(find("[data-selected]", top)?.dataset.place ?? -1);
  if (place >= placesInView().last) reveal(columnAt(place).index);
  update();
}).observe(grid);

// Keyboard and mouse

/** @param {number} place @param {number} row */
function focusOn(place, row) {
  cursor = {
    place: Math.max(0, Math.min(place, placeOf(loaded.total) - 1)),
    row: Math.max(-1, Math.min(row, shownRows.length - 1)),
  };
  const [x, y] = [cursor.place * COLUMN, Math.max(0, cursor.row) * ROW];
  const width = grid.clientWidth - names.offsetWidth - COLUMN;
  const height = grid.clientHeight - top.offsetHeight - ROW;
  grid.scrollLeft = Math.max(x - width, Math.min(grid.scrollLeft, x));
  grid.scrollTop = Math.max(y - height, Math.min(grid.scrollTop, y));
  const focus = () => {
    draw();
    const shown = columns.get(cursor.place);
    const cell = /** @type {HTMLElement} */ (shown?.cells.children[cursor.row - firstRow]);
    (cell ?? shown?.head)?.focus({ preventScroll: true });
  };
  focus();
  load().then(focus, complain);
}

grid.addEventListener("keydown", (event) => {
  if (event.key === " ") closest(event, "[data-group]")?.click();
  const column = closest(event, "[data-place]");
  if (!column || event.altKey) return;
  const place = Number(column.dataset.place);
  const offset = [...column.children].indexOf(/** @type {Element} */ (event.target));
  const row = offset < 0 ? -1 : firstRow + offset;
  const target = {
    ArrowLeft: [place - 1, row],
    ArrowRight: [place + 1, row],
    ArrowUp: [place, row - 1],
    ArrowDown: [place, row + 1],
    Home: [0, row],
    End: [Infinity, row],
  }[event.key];
  if (!target) return;
  event.preventDefault();
  focusOn(target[0], target[1]);
});

grid.addEventListener("click", (event) => {
  const toggle = closest(event, "[data-group]");
  if (!toggle) return;
  event.preventDefault();
  const group = rows[Number(toggle.dataset.group)];
  if (!folded.delete(group)) folded.add(group);
  for (const shown of columns.values()) shown.drawn = "";
  listRows();
  resize();
  draw();
});

grid.addEventListener("scroll", update, { passive: true });

const chosen = rows.findIndex((row) => selection.get(rowKey(row)) === row.id);
for (let at = rows[chosen]?.parent ?? -1; at >= 0; at = rows[at].parent) folded.delete(rows[at]);
listRows();
learn(loaded);
resize();
reveal(initial.selected ?? loaded.total - 1);
grid.scrollTop = (shownRows.indexOf(chosen) + 8) * ROW - grid.clientHeight;
update();
