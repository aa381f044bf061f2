// The table of kernels: sorting, filtering and choosing one. Rows are made as they are scrolled to.

const ROWS_AT_ONCE = 100;
const MAX_NOTICES = 500;
/** @type {Severity[]} */
const SEVERITIES = ["error", "warning", "note"];

/** @type {Page} */
const page = JSON.parse(byId("data", HTMLScriptElement).text);
const rows = byId("rows", HTMLElement);
const more = byId("more", HTMLButtonElement);
const filter = byId("filter", HTMLInputElement);
const flagged = byId("flagged", HTMLInputElement);

/** @type {(kernel: Kernel) => Finding[]} */
const findingsOf = (kernel) => kernel.findings.map((index) => page.findings[index]);

/** @type {(kernel: Kernel) => number[]} */
const countsOf = (kernel) =>
  SEVERITIES.map((level) => findingsOf(kernel).filter((found) => found.severity === level).length);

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
    rising: index >= 5,
  })),
];

const searchTexts = page.kernels.map((kernel) =>
  [kernel.signature, kernel.symbol, kernel.place, kernel.arch]
    .concat(findingsOf(kernel).map((found) => found.rule))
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
  const row = html(
    "tr",
    { tabindex: 0, "data-kernel": index, "aria-current": String(index === chosen) },
    html("td", { title: kernel.name }, name, place),
    html("td", {}, ...badges),
    html("td", {}, kernel.arch),
    ...kernel.figures.map(([text, value]) => html("td", value ? {} : { class: "faint" }, text)),
  );
  row.addEventListener("focus", () => choose(index));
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
  matching = order.filter(
    (index) =>
      (!flagged.checked || page.kernels[index].findings.length > 0) &&
      words.every((word) => searchTexts[index].includes(word)),
  );
  const all = counted(order.length, "kernel");
  byId("count", HTMLElement).textContent =
    matching.length < order.length ? `${grouped(matching.length)} of ${all}` : all;
  rows.replaceChildren();
  byId("scroller", HTMLElement).scrollTop = 0;
  addRows();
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
  refresh();
}

/** @type {(index: number) => void} */
function choose(index) {
  if (index === chosen || !(index in page.kernels)) return;
  chosen = index;
  rows.querySelector('[aria-current="true"]')?.setAttribute("aria-current", "false");
  rows.querySelector(`[data-kernel="${index}"]`)?.setAttribute("aria-current", "true");
  const detail = byId("detail", HTMLElement);
  detail.replaceChildren();
  filled(detail, {}, kernelDetail(page.kernels[index], findingsOf(page.kernels[index])));
  detail.scrollTop = 0;
}

/** @type {<T>(title: string, items: T[], draw: (item: T) => HTMLElement) => void} */
const addNotice = (title, items, draw) => {
  if (items.length === 0) return;
  const rest = items.length - MAX_NOTICES;
  const content = items.slice(0, MAX_NOTICES).map(draw);
  const end = rest > 0 ? remark(`… and ${grouped(rest)} more.`) : null;
  const notice = html("details", {}, html("summary", {}, title), ...content, end);
  byId("notices", HTMLElement).append(notice);
};

/** @type {(event: KeyboardEvent) => void} */
function moveByArrow(event) {
  const row = document.activeElement;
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
  const placed = new Set(page.kernels.flatMap((kernel) => kernel.findings));
  const others = page.findings.filter((_, index) => !placed.has(index));
  addNotice(`${counted(page.unchecked.length, "item")} not checked`, page.unchecked, remark);
  addNotice(`${counted(others.length, "finding")} outside these kernels`, others, findingCard);
  for (const column of COLUMNS) {
    const heading = html("th", { scope: "col" }, html("button", { type: "button" }, column.title));
    heading.addEventListener("click", () => sortBy(column, heading));
    byId("titles", HTMLElement).append(heading);
  }
  filter.addEventListener("input", refresh);
  flagged.addEventListener("change", refresh);
  more.addEventListener("click", addRows);
  rows.addEventListener("keydown", moveByArrow);
  new IntersectionObserver(([end]) => end.isIntersecting && addRows()).observe(more);
  refresh();
  choose(0);
}

start();
