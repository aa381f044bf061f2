// The control-flow graph: blocks in code order, jumps forward on the right and back on the left.

const GRAPH = { width: 540, left: 90, right: 420, row: 34, box: 22 };

/** @typedef {{from: number, to: number, lane: number}} Jump */

/**
 * Gives each jump the innermost lane that is free, short jumps first. Those with one target share.
 * @type {(jumps: Jump[]) => number}
 */
function assignLanes(jumps) {
  /** @type {Jump[][]} */
  const lanes = [];
  /** @type {(a: Jump, b: Jump) => boolean} */
  const crosses = (a, b) =>
    a.to !== b.to &&
    Math.min(a.from, a.to) <= Math.max(b.from, b.to) &&
    Math.min(b.from, b.to) <= Math.max(a.from, a.to);
  jumps.sort((a, b) => Math.abs(a.to - a.from) - Math.abs(b.to - b.from));
  for (const jump of jumps) {
    const free = lanes.findIndex((lane) => !lane.some((other) => crosses(jump, other)));
    jump.lane = free >= 0 ? free : lanes.push([]) - 1;
    lanes[jump.lane].push(jump);
  }
  return lanes.length;
}

/** @type {(d: string, kind: string, title: string) => SVGElement} */
const edge = (d, kind, title) =>
  svg("path", { d, class: `edge ${kind}`, "marker-end": "url(#arrow)" }, svg("title", {}, title));

/**
 * @param {Block[]} blocks
 * @param {Jump[]} jumps
 * @param {number} side Where the jumps leave the blocks.
 * @param {number} room For their lanes; negative on the left.
 * @returns {SVGElement[]}
 */
function jumpEdges(blocks, jumps, side, room) {
  const spacing = room / Math.max(7, assignLanes(jumps));
  return jumps.map(({ from, to, lane }) => {
    const x = side + Math.sign(room) * 8 + spacing * (lane + 1);
    const d = `M${side} ${from * GRAPH.row + 17}H${x}V${to * GRAPH.row + 7}H${side}`;
    return edge(d, room < 0 ? "back" : "", `${blocks[from][0]} → ${blocks[to][0]}`);
  });
}

/** @type {(block: Block, index: number) => SVGElement[]} */
function blockBox([name, line, instructions, depth, live], index) {
  const y = index * GRAPH.row + 1;
  const size = { x: GRAPH.left, y, width: GRAPH.right - GRAPH.left, height: GRAPH.box, rx: 3 };
  const facts = `${grouped(instructions)} instr.${live === null ? "" : `, ${grouped(live)} live`}`;
  const title = svg("title", {}, `${line === null ? "" : `line ${line}, `}loop depth ${depth}`);
  return [
    svg("rect", { ...size, class: "block", "fill-opacity": Math.min(depth, 3) * 0.12 }, title),
    svg("text", { class: "name mono", x: GRAPH.left + 7, y: y + 15 }, name),
    svg("text", { x: GRAPH.right - 7, y: y + 15, "text-anchor": "end" }, facts),
  ];
}

/** @type {(blocks: Block[]) => SVGElement} */
function flowGraph(blocks) {
  const jumps = blocks.flatMap((block, from) => block[5].map((to) => ({ from, to, lane: 0 })));
  const middle = (GRAPH.left + GRAPH.right) / 2;
  const onward = jumps
    .filter(({ from, to }) => to === from + 1)
    .map(({ to }) => `M${middle} ${(to - 1) * GRAPH.row + GRAPH.box + 1}V${to * GRAPH.row + 1}`);
  const forward = jumps.filter(({ from, to }) => to > from + 1);
  const back = jumps.filter(({ from, to }) => to <= from);
  const head = { id: "arrow", markerWidth: 6, markerHeight: 6, refX: 6, refY: 3, orient: "auto" };
  const viewBox = `0 0 ${GRAPH.width} ${blocks.length * GRAPH.row}`;
  return svg(
    "svg",
    { viewBox, role: "img", "aria-label": "Control-flow graph" },
    svg("marker", { ...head, markerUnits: "userSpaceOnUse" }, svg("path", { d: "M0 0L6 3L0 6Z" })),
    ...blocks.flatMap(blockBox),
    ...onward.map((d) => edge(d, "", "goes on")),
    ...jumpEdges(blocks, forward, GRAPH.right, GRAPH.width - GRAPH.right - 12),
    ...jumpEdges(blocks, back, GRAPH.left, 12 - GRAPH.left),
  );
}
