// The page's elements. Text is only ever set as text, since a token may look like markup.

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag @param {Partial<HTMLElementTagNameMap[Tag]>} properties
 * @param {(Node | string)[]} children
 */
export function element(tag, properties = {}, ...children) {
  const made = document.createElement(tag);
  Object.assign(made, properties);
  made.append(...children);
  return made;
}

/** @param {string} selector */
export function find(selector) {
  return /** @type {HTMLElement & { value: string, disabled: boolean }} */ (
    document.querySelector(selector)
  );
}

/** @param {number} share */
export function percent(share) {
  return share > 0 && share < 0.0005 ? "< 0.1%" : `${(100 * share).toFixed(1)}%`;
}

/** @param {import("./rows.js").Row} row @param {number} id */
export function token({ labels }, id) {
  const text = labels[id]?.replaceAll(" ", "·").replaceAll("\n", "\\n") || `#${id}`;
  return element("bdi", { className: "token", title: `id ${id}` }, text);
}

/** A cell with a bar behind its text. @param {number} share @param {string} text */
export function barCell(share, text, accent = false) {
  const bar = element("div", { className: accent ? "bar accent" : "bar" }, text);
  bar.style.setProperty("--share", `${100 * share}%`);
  return element("td", {}, bar);
}

/**
 * @param {import("tokpick").Parameter} parameter
 * @param {{ value: number, max: number, step: number }} range
 */
export function slider({ name, help }, { value, max, step }) {
  const input = element("input", { type: "range", id: name, max: `${max}`, step: `${step}` });
  input.defaultValue = `${value}`;
  const shown = element("output", { id: `${name}-value` });
  return element("label", { htmlFor: name }, name, shown, input, element("small", {}, help));
}
