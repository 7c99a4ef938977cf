// The engine of a static site. The model runs in a worker, so the page answers keys while it translates.

let worker, calls = 0;
const waiting = new Map();

function ask(method, ...values) {
  worker.postMessage({ id: ++calls, method, values });
  return new Promise((resolve, reject) => waiting.set(calls, { resolve, reject }));
}

function receive({ data: { id, result, error, progress } }) {
  if (progress) {
    const [loaded, size] = progress.map((bytes) => (bytes / 1e6).toFixed(1));
    document.getElementById("state").textContent = `Loading the model: ${loaded} of ${size} MB`;
    return;
  }
  if (error) waiting.get(id).reject(new Failure(error, "refused"));
  else waiting.get(id).resolve(result);
  waiting.delete(id);
}

async function load() {
  let rules;
  try {
    rules = await (await fetch("site/rules.json", { cache: "no-store" })).json();
  } catch {
    throw new Failure("The model's files cannot be loaded. This page needs its whole folder, on a web server. To try it, run `python -m http.server --bind 127.0.0.1` in that folder.", "refused");
  }
  worker?.terminate();
  worker = new Worker(rules.files.worker.address, { type: "module" });
  worker.onmessage = receive;
  worker.onerror = () => waiting.forEach((_, id) => receive({ data: { id, error: "The model cannot start: the site's file site/worker.js is missing, or this browser is too old." } }));
  await ask("load", rules, new URL(".", location.href).href);
  return { languages: rules.languages, charLimit: 10_000, frontendTimeout: 150, supportedFilesFormat: [] };
}

let loading;
const engine = {
  // Typing while the model loads must not start the download again, but typing after a failure does.
  describe: () => (loading ??= load().catch((failure) => {
    loading = null;
    document.getElementById("state").textContent = "";
    throw failure;
  })),
  cut: (job, text) => ask("cut", job, text),
  async translate(job, sentences, signal) {
    const results = [];
    for (const sentence of sentences) {
      signal?.throwIfAborted();
      results.push(await ask("translate", job, sentence));
    }
    return results;
  },
  alternatives: async () => [],  // greedy search has none
};
