// Builds elements. Strings always become text nodes, never markup.

/**
 * @template {Element} T
 * @param {T} node
 * @param {Attributes} attributes
 * @param {Child[]} children
 * @returns {T}
 */
function filled(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, String(value));
  node.append(...children.filter((child) => child !== null));
  return node;
}

/** @type {(tag: string, attributes: Attributes, ...children: Child[]) => HTMLElement} */
const html = (tag, attributes, ...children) =>
  filled(document.createElement(tag), attributes, children);

/** @type {(tag: string, attributes: Attributes, ...children: Child[]) => SVGElement} */
const svg = (tag, attributes, ...children) =>
  filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

/**
 * @template {HTMLElement} T
 * @param {string} id
 * @param {new () => T} kind
 * @returns {T}
 */
function byId(id, kind) {
  const node = document.getElementById(id);
  if (!(node instanceof kind)) throw new Error(`the page has no #${id}`);
  return node;
}

/** @type {(number: number) => string} */
const grouped = (number) => number.toLocaleString("en-US");

/** @type {(count: number, noun: string) => string} */
const counted = (count, noun) => `${grouped(count)} ${noun}${count === 1 ? "" : "s"}`;

/** @type {(text: string) => HTMLElement} */
const remark = (text) => html("p", { class: "faint" }, text);

/**
 * A message, with what it has in backticks set as code.
 * @type {(text: string) => Child[]}
 */
const prose = (text) =>
  text.split("`").map((part, index) => (index % 2 === 1 ? html("code", {}, part) : part));
