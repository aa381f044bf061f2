// A kernel's source with what each line costs, and the curve of its live registers down the side.

const LINE_TITLES = ["Line", "Instrs", "Regs", "Spills", "Live registers", ""];

/** @type {(row: Row, most: number) => HTMLElement[]} */
function lineCells({ heading, name, text, figures, registers, is_peak, accesses }, most) {
  const share = Math.round((100 * (registers ?? 0)) / most);
  const level = html("div", { class: is_peak ? "level peak" : "level", style: `width: ${share}%` });
  const notes = accesses.map(([words, isCostly]) =>
    html("span", { class: isCostly ? "access costly" : "access" }, words),
  );
  return [
    ...(heading === null ? [] : [html("div", { class: "heading faint" }, heading)]),
    html("div", { class: "number faint" }, name),
    ...figures.map((figure) => html("div", { class: "number" }, figure)),
    html("div", { class: "curve" }, level),
    html("div", { class: "text" }, text, ...notes),
  ];
}

/** @type {(kernel: Kernel) => Child[]} */
function linesPart({ lines }) {
  if (!lines) return [remark("It needs code that was built with -lineinfo.")];
  const most = Math.max(1, ...lines.rows.map((row) => row.registers ?? 0));
  const titles = LINE_TITLES.map((title) => html("div", { class: "number faint" }, title));
  return [
    ...lines.advice.map((text) => html("p", { class: "advice" }, ...prose(text))),
    ...lines.caveats.map((text) => html("p", { class: "faint" }, ...prose(text))),
    html("div", { class: "lines" }, ...titles, ...lines.rows.flatMap((row) => lineCells(row, most))),
  ];
}
