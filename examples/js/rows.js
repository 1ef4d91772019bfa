// The real rows of tools/rows/data.

/** @typedef {{ name: string, logits: Float32Array, labels: Record<number, string> }} Row */

const ENTROPIES = ["low", "middle", "high"];

/** @param {string} path */
async function get(path) {
  const response = await fetch(new URL(path, import.meta.url));
  if (!response.ok) throw new Error(`cannot load ${response.url}: HTTP ${response.status}`);
  return response;
}

/** Splits a .npy file of version 1 that holds a matrix of float32. @param {ArrayBuffer} file */
function matrixRows(file) {
  const start = 10 + new DataView(file).getUint16(8, true);
  const header = new TextDecoder().decode(file.slice(10, start));
  const [count, length] = (/\((\d+), (\d+)\)/.exec(header) ?? []).slice(1).map(Number);
  return Array.from({ length: count }, (_, r) => {
    return new Float32Array(file, start + 4 * r * length, length);
  });
}

/** @returns {Promise<Row[]>} */
export async function loadRows() {
  const models = Object.entries(await (await get("labels.json")).json());
  const loads = models.map(async ([model, labels]) => {
    const rows = matrixRows(await (await get(`../../tools/rows/data/${model}.npy`)).arrayBuffer());
    return rows.map((logits, r) => {
      const name = rows.length > 1 ? `${model}, ${ENTROPIES[r]} entropy` : model;
      return { name, logits, labels };
    });
  });
  return (await Promise.all(loads)).flat();
}
