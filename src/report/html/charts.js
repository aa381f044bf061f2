// The charts of register pressure and occupancy, and rows of bars.

const CHART = { width: 540, height: 170, left: 40, right: 520, top: 20, bottom: 146 };

/** @type {(share: number) => number} */
const chartX = (share) => CHART.left + share * (CHART.right - CHART.left);

/** @type {(share: number) => number} */
const chartY = (share) => CHART.bottom - share * (CHART.bottom - CHART.top);

/**
 * @param {string} title
 * @param {[share: number, text: string][]} xTicks
 * @param {[share: number, text: string][]} yTicks
 * @param {Child[]} marks
 * @returns {SVGElement}
 */
function chart(title, xTicks, yTicks, marks) {
  const rules = yTicks.flatMap(([share, text]) => {
    const y = chartY(share);
    return [
      svg("line", { class: "grid", x1: CHART.left, x2: CHART.right, y1: y, y2: y }),
      svg("text", { x: CHART.left - 6, y: y + 4, "text-anchor": "end" }, text),
    ];
  });
  const labels = xTicks.map(([share, text]) =>
    svg("text", { x: chartX(share), y: CHART.bottom + 17, "text-anchor": anchor(share) }, text),
  );
  const viewBox = `0 0 ${CHART.width} ${CHART.height}`;
  return svg("svg", { viewBox, role: "img", "aria-label": title }, ...rules, ...labels, ...marks);
}

/** @type {(share: number) => string} */
const anchor = (share) => (share < 0.12 ? "start" : share > 0.88 ? "end" : "middle");

/** @type {(points: [number, number][]) => string} */
const pointList = (points) => points.map(([x, y]) => `${chartX(x)},${chartY(y)}`).join(" ");

/** @type {(x: number, y: number, text: string, kind: string, rise: number) => SVGElement[]} */
const marker = (x, y, text, kind, rise) => [
  svg("circle", { class: `dot ${kind}`, cx: chartX(x), cy: chartY(y), r: 4 }),
  svg("text", { class: "strong", x: chartX(x), y: chartY(y) - rise, "text-anchor": anchor(x) }, text),
];

/** @type {(pressure: Kernel["pressure"]) => SVGElement} */
function pressureChart(pressure) {
  const peak = pressure.reduce((best, point) => (point[1] > best[1] ? point : best));
  const top = Math.max(8, Math.ceil(peak[1] / 8) * 8);
  const last = pressure.length - 1;
  /** @type {(index: number) => number} */
  const along = (index) => index / Math.max(1, last);
  /** @type {[number, number][]} */
  const points = pressure.map(([, live], index) => [along(index), live / top]);
  const ticks = [...new Set([0, Math.round(last / 2), last])];
  const label = `${grouped(peak[1])} at line ${peak[0]}`;
  return chart(
    "Live registers along the code",
    ticks.map((index) => [along(index), `line ${pressure[index][0]}`]),
    [0, 0.5, 1].map((share) => [share, grouped(share * top)]),
    [
      svg("polygon", { class: "area", points: pointList([[0, 0], ...points, [along(last), 0]]) }),
      svg("polyline", { class: "curve", points: pointList(points) }),
      ...marker(along(pressure.indexOf(peak)), peak[1] / top, label, "", 8),
    ],
  );
}

/** @type {(occupancy: Occupancy) => SVGElement} */
function occupancyChart(occupancy) {
  /** @type {(curve: Curve, kind: string, text: string, rise: number) => SVGElement[]} */
  const drawn = ({ curve, threads, percent }, kind, text, rise) => {
    const points = pointList(curve.map((value, index) => [(index + 1) / 32, value / 100]));
    return [
      svg("polyline", { class: `curve ${kind}`, points }),
      ...marker(Math.min(1, threads / 1024), percent / 100, `${text} ${percent}%`, kind, rise),
    ];
  };
  return chart(
    "Occupancy against block size",
    [128, 256, 512, 768, 1024].map((threads) => [threads / 1024, grouped(threads)]),
    [0, 25, 50, 75, 100].map((percent) => [percent / 100, `${percent}%`]),
    [
      ...(occupancy.next ? drawn(occupancy.next, "next", "next step", 8) : []),
      ...drawn(occupancy, "", "now", occupancy.percent < 10 ? 8 : -16),
    ],
  );
}

/** @type {(rows: {name: string, value: number, isPart?: boolean}[], unit: string) => HTMLElement} */
function bars(rows, unit) {
  const most = Math.max(1, ...rows.map((row) => row.value));
  const cells = rows.flatMap(({ name, value, isPart }) => [
    html("span", { class: isPart ? "part" : "" }, name),
    html("div", isPart ? {} : { class: "bar", style: `width: ${(100 * value) / most}%` }),
    html("span", { class: isPart ? "number part" : "number" }, grouped(value) + unit),
  ]);
  return html("div", { class: "bars" }, ...cells);
}
