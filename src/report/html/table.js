// The table of kernels: sorting, filtering and choosing one. Rows are made as they are scrolled to.

const ROWS_AT_ONCE = 100;
const MAX_NOTICES = 500;
/** Its place among a kernel's figures. */
const OCCUPANCY = 5;
/** @type {Severity[]} */
const SEVERITIES = ["error", "warning", "note"];

/** @type {Page} */
const page = JSON.parse(byId("data", HTMLScriptElement).text);
const rows = byId("rows", HTMLElement);
const more = byId("more", HTMLButtonElement);
const filter = byId("filter", HTMLInputElement);
const flagged = byId("flagged", HTMLInputElement);
const detail = byId("detail", HTMLElement);
const others = html("div", {});

/** @type {(kernel: Kernel) => number[]} */
const countsOf = (kernel) =>
  SEVERITIES.map((level) => kernel.findings.filter((found) => found.severity === level).length);

/** @typedef {{title: string, key: (kernel: Kernel) => string | number | null, rising: boolean}} Column */

/**
 * `rising` is the order of the first click, which puts the worst first.
 * @type {Column[]}
 */
const COLUMNS = [
  { title: "Kernel", key: (kernel) => kernel.name.toLowerCase(), rising: true },
  { title: "Findings", key: (k) => countsOf(k).reduce((sum, n) => sum * 1e4 + n), rising: false },
  { title: "Arch", key: (kernel) => parseInt(kernel.arch.slice(3)) || null, rising: true },
  ...FIGURES.map(([title], index) => ({
    title,
    key: (/** @type {Kernel} */ kernel) => kernel.figures[index][1],
    rising: index >= OCCUPANCY,
  })),
];
COLUMNS.splice(-1, 0, { title: "Block", key: (k) => k.occupancy?.threads ?? null, rising: true });

const searchTexts = page.kernels.map((kernel) =>
  [kernel.name, kernel.signature, kernel.symbol, kernel.place, kernel.arch]
    .concat(kernel.findings.map((found) => found.rule))
    .join("\n")
    .toLowerCase(),
);

/** Indices of kernels: all in their order, and those that pass the filter. */
const order = page.kernels.map((_, index) => index);
let matching = order;
let chosen = -1;

/** @type {(index: number) => HTMLElement} */
function tableRow(index) {
  const kernel = page.kernels[index];
  const badges = countsOf(kernel).map((count, level) => {
    const look = { class: `badge ${SEVERITIES[level]}`, title: counted(count, SEVERITIES[level]) };
    return count > 0 ? html("span", look, ` ${"×⚠•"[level]}${count}`) : null;
  });
  const name = html("div", { class: "mono" }, kernel.name);
  const place = html("div", { class: "faint" }, html("bdi", { dir: "ltr" }, kernel.place));
  const figures = kernel.figures.map(([text, value]) => html("td", value ? {} : { class: "faint" }, text));
  figures.splice(OCCUPANCY + 1, 0, html("td", {}, kernel.occupancy ? grouped(kernel.occupancy.threads) : ""));
  // Only the chosen row is a tab stop, so that Tab goes on to the pane. The arrows choose another.
  const row = html(
    "tr",
    { tabindex: index === chosen ? 0 : -1, "data-kernel": index, "aria-current": String(index === chosen) },
    html("td", { title: kernel.name }, name, place),
    html("td", {}, ...badges),
    html("td", {}, kernel.arch),
    ...figures,
  );
  row.addEventListener("focus", () => {
    choose(index);
    remember();
  });
  return row;
}

/** @type {() => void} */
function addRows() {
  const start = rows.childElementCount;
  rows.append(...matching.slice(start, start + ROWS_AT_ONCE).map(tableRow));
  more.hidden = rows.childElementCount >= matching.length;
}

/** @type {() => void} */
function refresh() {
  const words = filter.value.toLowerCase().split(/\s+/);
  // A name as the page shows it means that kernel, and not all that share its words.
  const whole = filter.value.trim();
  const isName = /[<(]/.test(whole) && page.kernels.some((kernel) => kernel.name === whole);
  // An elided name, `scan<…>`, stands for every instance.
  const pieces = words.flatMap((word) => word.split("…"));
  /** @type {(text: string) => boolean} */
  const passes = (text) => pieces.every((piece) => text.includes(piece));
  matching = order.filter(
    (index) =>
      (!flagged.checked || page.kernels[index].findings.length > 0) &&
      (isName ? page.kernels[index].name === whole : passes(searchTexts[index])),
  );
  const all = counted(page.total, "kernel");
  byId("count", HTMLElement).textContent =
    matching.length < page.total ? `${grouped(matching.length)} of ${all}` : all;
  const outside = page.findings.filter(({ rule, place, message }) =>
    passes([rule, place, message].join("\n").toLowerCase()),
  );
  others.replaceChildren();
  const notice = addNotice(others, `${counted(outside.length, "finding")} outside these kernels`, outside, findingCard);
  if (matching.length === 0) notice?.setAttribute("open", "");
  showHint(outside.length);

  choose(matching.includes(chosen) ? chosen : (matching[0] ?? -1));
  rows.replaceChildren();
  byId("scroller", HTMLElement).scrollTop = 0;
  do addRows();
  while (rows.childElementCount <= matching.indexOf(chosen));
  rowOf(chosen)?.scrollIntoView({ block: "nearest" });
}

/** @type {(outside: number) => void} */
function showHint(outside) {
  const hint = byId("hint", HTMLElement);
  hint.hidden = matching.length > 0;
  hint.textContent = [
    order.length === 0 ? "The inputs hold no kernel." : "No kernel matches.",
    filter.value.trim() ? "Each word must be in its name, file, architecture or rules." : "",
    flagged.checked ? "Only kernels with findings are shown." : "",
    order.length < page.total ? `--top kept only ${grouped(order.length)}.` : "",
    outside > 0 ? "The findings above belong to no kernel of this page." : "",
  ].join(" ");
}

/** @type {(index: number) => Element | null} */
const rowOf = (index) => rows.querySelector(`[data-kernel="${index}"]`);

/**
 * It names a kernel, and not its row, so that it still holds in the next report.
 * @type {(kernel: Kernel) => Record<string, string>}
 */
const addressOf = ({ symbol, arch, place }) => ({ kernel: symbol, arch, in: place });

/** Keeps the controls and the chosen kernel in the address, which outlasts leaving the page. */
function remember() {
  const state = new URLSearchParams(chosen < 0 ? {} : addressOf(page.kernels[chosen]));
  if (filter.value) state.set("filter", filter.value);
  if (flagged.checked) state.set("flagged", "1");
  history.replaceState(null, "", `#${state}`);
}

/** Shows what the address asks for. */
function restore() {
  const state = new URLSearchParams(location.hash.slice(1));
  filter.value = state.get("filter") ?? "";
  flagged.checked = state.has("flagged");
  for (const keys of [["kernel", "arch", "in"], ["kernel", "arch"], ["kernel"]]) {
    const index = page.kernels.findIndex((it) => keys.every((key) => addressOf(it)[key] === state.get(key)));
    if (index >= 0) {
      choose(index);
      break;
    }
  }
  refresh();
}

/**
 * Unknown figures come last in either direction.
 * @type {(column: Column, heading: HTMLElement) => void}
 */
function sortBy(column, heading) {
  const before = heading.getAttribute("aria-sort");
  const rising = before === null ? column.rising : before === "descending";
  document.querySelector("[aria-sort]")?.removeAttribute("aria-sort");
  heading.setAttribute("aria-sort", rising ? "ascending" : "descending");
  const keys = page.kernels.map(column.key);
  order.sort((a, b) => {
    const [x, y] = [keys[a], keys[b]];
    if (x === y) return a - b;
    if (x === null || y === null) return x === null ? 1 : -1;
    return x < y === rising ? -1 : 1;
  });
  choose(-1);
  refresh();
  remember();
}

/**
 * -1 empties the pane.
 * @type {(index: number) => void}
 */
function choose(index) {
  if (index === chosen) return;
  for (const [row, isChosen] of /** @type {const} */ ([[rowOf(chosen), false], [rowOf(index), true]])) {
    if (row) filled(row, { "aria-current": String(isChosen), tabindex: isChosen ? 0 : -1 }, []);
  }
  chosen = index;
  detail.replaceChildren();
  if (index < 0) return;
  const kernel = page.kernels[index];
  filled(detail, {}, kernelDetail(kernel, `#${new URLSearchParams(addressOf(kernel))}`));
  detail.scrollTop = 0;
}

/** @type {<T>(parent: Element, title: string, items: T[], draw: (item: T) => HTMLElement) => Element | null} */
const addNotice = (parent, title, items, draw) => {
  if (items.length === 0) return null;
  const rest = items.length - MAX_NOTICES;
  const content = items.slice(0, MAX_NOTICES).map(draw);
  const end = rest > 0 ? remark(`… and ${grouped(rest)} more.`) : null;
  return parent.appendChild(html("details", {}, html("summary", {}, title), ...content, end));
};

/** @type {(event: KeyboardEvent) => void} */
function moveByArrow(event) {
  const row = document.activeElement;
  if (event.key === "Enter") detail.focus();
  const next = { ArrowDown: row?.nextElementSibling, ArrowUp: row?.previousElementSibling }[event.key];
  if (next instanceof HTMLElement) {
    event.preventDefault();
    next.focus();
  }
}

/** @type {() => void} */
function start() {
  byId("summary", HTMLElement).textContent = page.summary;
  byId("legend", HTMLElement).textContent = page.legend;
  const notices = byId("notices", HTMLElement);
  addNotice(notices, `${counted(page.unchecked.length, "item")} not checked`, page.unchecked, remark);
  notices.append(others);
  for (const column of COLUMNS) {
    const heading = html("th", { scope: "col" }, html("button", { type: "button" }, column.title));
    heading.addEventListener("click", () => sortBy(column, heading));
    byId("titles", HTMLElement).append(heading);
  }
  byId("controls", HTMLElement).addEventListener("input", () => {
    refresh();
    remember();
  });
  addEventListener("hashchange", restore);
  more.addEventListener("click", addRows);
  rows.addEventListener("keydown", moveByArrow);
  new IntersectionObserver(([end]) => end.isIntersecting && addRows()).observe(more);
  restore();
}

start();
