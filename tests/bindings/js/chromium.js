// Serves the repository on loopback, and drives headless Chromium over its debugging pipe.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtemp, readFile, rm } from "node:fs/promises";
import { createServer } from "node:http";
import { tmpdir } from "node:os";
import { extname, join } from "node:path";
import { fileURLToPath } from "node:url";

const ROOT = fileURLToPath(new URL("../../..", import.meta.url));
const TYPES = { ".html": "text/html", ".js": "text/javascript", ".css": "text/css" };
const FLAGS = [
  "--headless",
  "--no-sandbox", // CI runs as root
  "--disable-gpu",
  "--disable-dev-shm-usage",
  "--remote-debugging-pipe",
  "--no-first-run",
  "--disable-background-networking",
  "--disable-component-update",
  "--no-proxy-server",
  "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
];

/** Paths that are added to `missing` get a 404. */
async function serve(missing) {
  const server = createServer(async (request, response) => {
    const path = new URL(request.url, "http://127.0.0.1").pathname.replace(/\/$/, "/index.html");
    const body = missing.has(path) ? null : await readFile(join(ROOT, path)).catch(() => null);
    const type = TYPES[extname(path)] ?? "text/plain";
    response.writeHead(body ? 200 : 404, { "content-type": type, "cache-control": "no-store" });
    response.end(body);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  return server;
}

/** Returns a function that sends a command and awaits its result. Messages end in NUL. */
function connect(chromium, onEvent) {
  const waiting = new Map();
  let [lastId, unfinished] = [0, ""];
  chromium.stdio[4].setEncoding("utf8").on("data", (chunk) => {
    const texts = (unfinished + chunk).split("\0");
    unfinished = texts.pop();
    for (const message of texts.map((text) => JSON.parse(text)))
      (waiting.get(message.id) ?? onEvent)(message);
  });
  return (method, params, sessionId) =>
    new Promise((resolve, reject) => {
      waiting.set(++lastId, ({ result, error }) =>
        error ? reject(new Error(`${method}: ${error.message}`)) : resolve(result),
      );
      chromium.stdio[3].write(`${JSON.stringify({ id: lastId, method, params, sessionId })}\0`);
    });
}

export async function openChromium() {
  const profile = await mkdtemp(join(tmpdir(), "tokpick-chromium-"));
  const chromium = spawn("chromium", [...FLAGS, `--user-data-dir=${profile}`, "about:blank"], {
    stdio: ["ignore", "ignore", "ignore", "pipe", "pipe"],
  });
  await once(chromium, "spawn");
  const missing = new Set();
  const server = await serve(missing);

  const uncaught = [];
  let onLoad;
  const toBrowser = connect(chromium, ({ method, params }) => {
    if (method === "Page.loadEventFired") onLoad?.();
    if (method === "Runtime.exceptionThrown") uncaught.push(params.exceptionDetails);
  });
  const { targetId } = await toBrowser("Target.createTarget", { url: "about:blank" });
  const { sessionId } = await toBrowser("Target.attachToTarget", { targetId, flatten: true });
  const send = (method, params) => toBrowser(method, params, sessionId);
  await send("Page.enable");
  await send("Runtime.enable");

  /** Calls a function in the page. Its arguments and result travel as JSON. */
  async function evaluate(call, ...args) {
    const { result, exceptionDetails } = await send("Runtime.evaluate", {
      expression: `(${call})(...${JSON.stringify(args)})`,
      awaitPromise: true,
      returnByValue: true,
    });
    if (exceptionDetails) throw new Error(result.description);
    return result.value;
  }

  return {
    send,
    evaluate,
    missing,
    uncaught,
    async until(call, ...args) {
      for (const deadline = Date.now() + 60000; !(await evaluate(call, ...args)); ) {
        if (Date.now() > deadline) throw new Error(`never true: ${call}`);
        await new Promise((resume) => setTimeout(resume, 50));
      }
    },
    async visit(path) {
      const loaded = new Promise((resolve) => (onLoad = resolve));
      await send("Page.navigate", { url: `http://127.0.0.1:${server.address().port}${path}` });
      await loaded;
    },
    async close() {
      toBrowser("Browser.close");
      await once(chromium, "exit");
      server.close();
      await rm(profile, { recursive: true, force: true, maxRetries: 10 });
    },
  };
}
