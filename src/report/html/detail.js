// All that the page shows of one kernel.

/** The short and full title of each of a kernel's figures. */
const FIGURES = [
  ["Regs", "Registers"],
  ["Stack", "Stack bytes"],
  ["Spills", "Spill bytes"],
  ["Shared", "Shared bytes"],
  ["Instrs", "Instructions"],
  ["Occupancy", "Occupancy"],
  ["Max block", "Largest block"],
];

/** @type {(finding: Finding) => HTMLElement} */
const findingCard = ({ severity, rule, place, message, related, help }) =>
  html(
    "div",
    { class: `finding ${severity}` },
    html("p", { class: "faint" }, html("span", { class: "badge" }, `${severity}: ${rule} `), place),
    html("p", {}, ...prose(message)),
    ...related.map((line) => html("p", { class: "faint" }, ...prose(line))),
    help === null ? null : html("p", { class: "faint" }, ...prose(help)),
  );

/** @type {(kernel: Kernel) => Child[]} */
function occupancyPart({ occupancy, figures }) {
  if (figures[5][0] === "none") return [remark("The launch fails.")];
  if (!occupancy) return [remark("It needs the registers and the architecture, which are not known.")];
  const limit = occupancy.limiter ? `, limited by ${occupancy.limiter}` : "";
  const now = `${figures[5][0]} at ${counted(occupancy.threads, "thread")} per block${limit}.`;
  return [remark(`${now} ${occupancy.next?.text ?? ""}`), occupancyChart(occupancy)];
}

/** @type {(kernel: Kernel) => Child[]} */
function pressurePart({ pressure }) {
  if (pressure.length === 0) return [remark("It is measured on PTX, which is not in view.")];
  const caveat = "32-bit values live in the PTX. The compiler may need more or fewer registers.";
  return [remark(caveat), pressureChart(pressure)];
}

/** @type {(kernel: Kernel) => Child[]} */
function stackPart({ frames, depth, figures }) {
  const [total] = figures[1];
  if (frames.every((frame) => frame.bytes === 0)) {
    return [remark(`No function on the chain declares a frame. Stack bytes in all: ${total}.`)];
  }
  const rows = frames.flatMap((frame, index) => [
    { name: `${index > 0 ? "→ " : ""}${frame.function}`, value: frame.bytes },
    ...frame.arrays.map(([name, value]) => ({ name, value, isPart: true })),
  ]);
  const shown = depth > frames.length ? `; the largest ${frames.length} are shown` : "";
  const chain = `The deepest chain has ${counted(Math.max(depth, frames.length), "function")}`;
  return [remark(`${chain}${shown}.`), bars(rows, " B")];
}

/** @type {(kernel: Kernel) => Child[]} */
function mixPart({ mix }) {
  const rows = mix.map(([name, value]) => ({ name: name.replace("_", " "), value }));
  return [rows.length > 0 ? bars(rows, "") : remark("The code is not in view.")];
}

/** @type {(kernel: Kernel) => Child[]} */
function graphPart({ blocks, block_count }) {
  const count = counted(block_count, "block");
  if (block_count === 0) return [remark("The code is not in view.")];
  if (blocks.length === 0) return [remark(`${count} are too many to draw here; use --format dot.`)];
  return [remark(`${count} in code order. Loops are shaded and jump back on the left.`), flowGraph(blocks)];
}

/** @type {(kernel: Kernel, link: string) => Child[]} */
function kernelDetail(kernel, link) {
  const { findings } = kernel;
  const tiles = kernel.figures.map(([text], index) =>
    html("div", {}, html("dt", {}, FIGURES[index][1]), html("dd", {}, text)),
  );
  const names = [...new Set([kernel.signature, kernel.symbol])].filter((n) => n !== kernel.name);
  /** @type {[string, Child[]][]} */
  const parts = [
    ["Findings", findings.length > 0 ? findings.map(findingCard) : [remark("None.")]],
    ["Line by line", linesPart(kernel)],
    ["Occupancy by block size", occupancyPart(kernel)],
    ["Register pressure", pressurePart(kernel)],
    ["Stack by call chain", stackPart(kernel)],
    ["Instructions by class", mixPart(kernel)],
    ["Control flow", graphPart(kernel)],
  ];
  const place = [kernel.place, kernel.arch].filter(Boolean).join(" · ");
  const fullNames = names.map((name) => html("p", { class: "mono" }, name));
  return [
    html("h2", {}, kernel.name),
    html("p", { class: "faint" }, `${place} · `, html("a", { href: link }, "Link to this kernel")),
    names.length > 0
      ? html("details", { class: "faint" }, html("summary", {}, "Full name"), ...fullNames)
      : null,
    html("dl", { class: "figures" }, ...tiles),
    ...parts.flatMap(([title, content]) => [html("h3", {}, title), ...content]),
  ];
}
