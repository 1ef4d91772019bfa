import { filter, init, parameters, sample, shortlist } from "tokpick";

import { loadRows } from "./rows.js";
import { timeStep } from "./timing.js";
import { barCell, element, find, percent, slider, token } from "./view.js";

const SLIDERS = {
  temperature: { value: 0.8, max: 3, step: 0.05 },
  top_k: { value: 40, max: 200, step: 1 },
  top_p: { value: 0.95, max: 1, step: 0.01 },
  min_p: { value: 0.05, max: 0.5, step: 0.005 },
  typical_p: { value: 1, max: 1, step: 0.01 },
  top_n_sigma: { value: 0, max: 5, step: 0.1 },
};
const TOKENS_LISTED = 15;
const DRAWS = 200;
const DRAWS_LISTED = 24;

/** @type {import("./rows.js").Row[]} */
let rows = [];
let seed = 1;

const chosenRow = () => rows[Number(find("#row").value)];

/** @returns {import("tokpick").Params} */
function chosenParams() {
  const numbers = Object.keys(SLIDERS).map((name) => [name, Number(find(`#${name}`).value)]);
  return { ...Object.fromEntries(numbers), order: find("#order").value, seed };
}

/**
 * @param {Node | string} name @param {number} before @param {number} after @param {number} draws
 */
function tableRow(name, before, after, draws) {
  return element(
    "tr",
    { className: after > 0 ? "" : "dropped" },
    element("td", {}, name),
    barCell(before, percent(before)),
    barCell(after, after > 0 ? percent(after) : "dropped", true),
    element("td", { className: "number" }, after > 0 ? `${draws}` : ""),
  );
}

function show() {
  const row = chosenRow();
  const params = chosenParams();
  const before = filter(row.logits, { temperature: 1 });
  const after = filter(row.logits, params);
  const best = [...shortlist(row.logits, TOKENS_LISTED, { temperature: 1 }).ids];
  const drawn = Array.from({ length: DRAWS }, (_, position) =>
    sample(row.logits, { ...params, position }),
  );

  const kept = { count: 0, mass: 0 };
  const others = { before: 0, after: 0 };
  after.forEach((prob, id) => {
    if (prob > 0) {
      kept.count++;
      kept.mass += before[id];
    }
    if (!best.includes(id)) {
      others.before += before[id];
      others.after += prob;
    }
  });

  /** @param {(id: number) => boolean} counts */
  const draws = (counts) => drawn.filter(counts).length;
  find("#kept tbody").replaceChildren(
    ...best.map((id) => tableRow(token(row, id), before[id], after[id], draws((t) => t === id))),
    tableRow("all others", others.before, others.after, draws((t) => !best.includes(t))),
  );
  find("#summary").textContent =
    `${kept.count.toLocaleString("en")} of ${row.logits.length.toLocaleString("en")} tokens, ` +
    `with ${percent(kept.mass)} of the model's probability.`;
  find("#drawn").replaceChildren(...drawn.slice(0, DRAWS_LISTED).map((id) => token(row, id)));
  find("#seed").textContent = `${seed}`;
  for (const name of Object.keys(SLIDERS)) find(`#${name}-value`).value = find(`#${name}`).value;
}

/** Counts changes of the settings, so that no time is shown for settings that are gone. */
let changes = 0;
let frame = 0;

function settingsChanged() {
  changes++;
  find("#times tbody").replaceChildren();
  cancelAnimationFrame(frame);
  frame = requestAnimationFrame(show);
}

async function showTimes() {
  const started = changes;
  find("#time").disabled = true;
  const ways = await timeStep(chosenRow().logits, chosenParams());
  find("#time").disabled = false;
  if (changes !== started) return;
  const longest = Math.max(...ways.map((way) => way.microseconds));
  find("#times tbody").replaceChildren(
    ...ways.map(({ name, microseconds }, index) => {
      const bar = barCell(microseconds / longest, `${microseconds.toFixed(1)} µs`, index === 0);
      return element("tr", {}, element("td", {}, name), bar);
    }),
  );
}

function addControls() {
  find("#row").append(...rows.map(({ name }, r) => new Option(name, `${r}`, r === 1, r === 1)));
  for (const parameter of parameters()) {
    const range = Reflect.get(SLIDERS, parameter.name);
    if (range) find("#sliders").append(slider(parameter, range));
    if (parameter.name === "order")
      find("#order").append(...parameter.names.map((name) => new Option(name)));
  }
  find("#draws-heading").textContent = `Of ${DRAWS} draws`;
  find("#settings").addEventListener("input", settingsChanged);
  find("#settings").addEventListener("reset", settingsChanged);
  find("#time").addEventListener("click", showTimes);
  find("#next-seed").addEventListener("click", () => {
    seed++;
    show();
  });
}

try {
  [rows] = await Promise.all([loadRows(), init()]);
  addControls();
  show();
  find("#problem").hidden = true;
  find("main").hidden = false;
} catch (error) {
  find("#problem").append(element("br"), `${error}`);
}
