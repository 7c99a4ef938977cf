// The page translates sentence by sentence, and remembers each. So an edit costs only the sentence that it changes.

const BATCH_SENTENCES = 16, SLOW_MILLISECONDS = 4000, RETRY_MILLISECONDS = 2000;
const DOUBTFUL_SHARE = 0.2;  // of the sentences, those with the lowest scores are marked

const find = (id) => document.getElementById(id);
const element = (tag, text, properties) => Object.assign(document.createElement(tag), { textContent: text }, properties);
const text = find("text"), output = find("translation"), key = find("key");
const [source, target] = document.querySelectorAll("select");
const job = () => ({ source: source.value, target: target.value, api_key: key.value.trim() });

let settings = null;  // null until the server has described itself, and again after it has failed
let sentences = [];  // those of the text as it was last translated, each with its `source`, `start` and translation
const remembered = new Map();
let translating = new AbortController(), lookingUp = new AbortController(), uploading = new AbortController();
let timer, chosenDocument;

// The tab keeps what was typed across a reload. A browser may forbid that.
const KEPT = { text, key, source, target };
function storage(use) {
  try {
    return use(sessionStorage);
  } catch {
    return null;
  }
}
const keep = () => storage((kept) => Object.entries(KEPT).forEach(([name, field]) => field.value && kept.setItem(name, field.value)));
const recall = (name) => storage((kept) => kept.getItem(name)) ?? "";

function offer(menu, languages) {
  const chosen = menu.value || recall(menu.name);
  menu.replaceChildren(...languages.map(({ code, name }) => new Option(name, code, false, code === chosen)));
}

const targetsOf = (code) => settings.languages.find((language) => language.code === code).targets;

function showLanguages() {
  offer(source, settings.languages.filter(({ targets }) => targets.length));
  offer(target, settings.languages.filter(({ code }) => targetsOf(source.value).includes(code)));
  find("source-name").textContent = source.selectedOptions[0].text;
  find("target-name").textContent = target.selectedOptions[0].text;
  find("swap").disabled = !targetsOf(target.value).includes(source.value);
  text.lang = source.value;
}

async function connect() {
  settings = await engine.describe();
  remembered.clear();  // it may have been started with another model
  find("key-field").hidden = !settings.keyRequired;
  find("explain").hidden = !settings.explain;
  find("documents").hidden = !settings.supportedFilesFormat.length;
  text.placeholder = find("documents").hidden ? "Type to translate. The text stays on your device" : "Type to translate, or drop a document here";
  find("file").accept = settings.supportedFilesFormat.join(",");
  showLanguages();
  if (settings.keyRequired && !job().api_key && !text.value) key.focus();
}

/** Marks the results as those of an earlier text, and translates the present one after a pause in the typing. */
function changed(delay = settings?.frontendTimeout ?? 0) {
  translating.abort();
  lookingUp.abort();
  translating = new AbortController();
  output.ariaBusy = "true";
  find("others").hidden = find("review").hidden = find("copy").disabled = find("explain").disabled = true;
  find("state").textContent = output.textContent ? "Out of date" : "";
  showLength();
  clearTimeout(timer);
  timer = setTimeout(update, delay, translating.signal);
}

function showLength() {
  const scrolled = scrollY;
  text.style.height = "auto";
  text.style.height = `${text.scrollHeight}px`;
  scrollTo(0, scrolled);
  if (settings) find("counter").textContent = `${[...text.value].length.toLocaleString("en")} / ${settings.charLimit.toLocaleString("en")}`;
}

async function update(signal) {
  const slow = setTimeout(() => signal.aborted || !engine.mayBeAway || complain("The server has not answered yet. Still waiting."), SLOW_MILLISECONDS);
  try {
    if (!settings) await connect();
    showLength();
    const pieces = await translateText(signal);
    if (signal.aborted) return;
    complain("");
    show(pieces);
  } catch (failure) {
    if (signal.aborted) return;
    const mayRecover = failure.cause === "unreachable" || (failure.cause === "key" && find("key-field").hidden);
    complain(failure.message + (failure.cause === "unreachable" ? " Trying again." : ""));
    if (mayRecover) {
      settings = null;
      timer = setTimeout(update, RETRY_MILLISECONDS, signal);
    }
  } finally {
    clearTimeout(slow);
  }
}

function complain(message) {
  if (find("problem").textContent !== message) find("problem").textContent = message;  // a screen reader says it once
}

/** Returns the text's spaces and sentences by turns, once every sentence's translation is remembered. */
async function translateText(signal) {
  const surplus = [...text.value].length - settings.charLimit, asked = job();
  if (settings.keyRequired && !asked.api_key) throw new Failure("Enter this server's API key to translate.", "key");
  if (surplus > 0) throw new Failure(`The text is ${surplus.toLocaleString("en")} ${surplus === 1 ? "character" : "characters"} too long. Translate it in parts.`, "refused");
  if (!text.value.trim()) return [""];
  const pieces = await engine.cut(asked, text.value, signal);
  const missing = [...new Set(pieces.filter((piece, index) => index % 2 && !remembered.has(nameOf(piece, asked))))];
  for (let start = 0; start < missing.length; start += BATCH_SENTENCES) {
    if (start) find("state").textContent = `Out of date. Translated ${start} of ${missing.length} sentences`;
    const batch = missing.slice(start, start + BATCH_SENTENCES), results = await engine.translate(asked, batch, signal);
    batch.forEach((sentence, index) => remembered.set(nameOf(sentence, asked), results[index]));
  }
  return pieces;
}

const nameOf = (sentence, { source, target } = job()) => `${source} ${target} ${sentence}`;

function show(pieces) {
  let start = 0, line = 1;
  sentences = [];
  pieces.forEach((piece, index) => {
    if (index % 2) sentences.push({ source: piece, start, line, ...remembered.get(nameOf(piece)) });
    line += text.value.slice(start, start + piece.length).split("\n").length - 1;
    start += piece.length;
  });
  const scored = sentences.filter(({ score }) => score !== null).sort((one, other) => one.score - other.score);
  const lowestSureScore = scored[Math.floor(DOUBTFUL_SHARE * scored.length)]?.score;
  const isDoubtful = ({ warnings, score }) => warnings.length > 0 || (score !== null && score < lowestSureScore);

  // Between two sentences of a line, the target language's own spacing counts.
  const space = /^(zh|ja|yue)\b/.test(target.value) ? "" : " ";
  output.replaceChildren(...pieces.map((piece, index) => {
    if (index % 2 === 0) return index === 0 || index === pieces.length - 1 || /[^ ]/.test(piece) ? piece : space;
    const sentence = sentences[(index - 1) / 2];
    return element(isDoubtful(sentence) ? "mark" : "span", sentence.text);
  }));
  output.lang = find("alternatives").lang = target.value;
  output.ariaBusy = "false";
  find("state").textContent = "";
  find("copy").disabled = find("explain").disabled = !sentences.length;

  const doubts = sentences.filter(isDoubtful).map(({ line, text, warnings }) =>
    element("li", `Line ${line}, “${text.length > 40 ? `${text.slice(0, 40)}…` : text}”: ${warnings.join(" ") || "The model is less sure of this than of the others."}`));
  find("doubts").replaceChildren(...doubts);
  find("review").hidden = !doubts.length;
  showAlternatives();
}

const atCursor = () => sentences.findLast(({ start }) => start <= text.selectionStart) ?? sentences[0];

async function showAlternatives() {
  const sentence = atCursor();
  if (!sentence || output.ariaBusy === "true") return;
  const known = remembered.get(nameOf(sentence.source));
  lookingUp.abort();
  const { signal } = lookingUp = new AbortController();
  if (!known.alternatives) {
    find("others").hidden = true;
    known.alternatives = await engine.alternatives(job(), sentence.source, signal).catch(() => undefined);
  }
  if (signal.aborted || !known.alternatives?.length) return;
  find("alternatives").replaceChildren(...known.alternatives.map((other) => element("li", other)));
  find("others").hidden = false;
}

async function explain() {
  try {
    const page = await engine.explain(job(), atCursor().source, navigator.language.startsWith("zh") ? "zh" : "en");
    const href = URL.createObjectURL(new Blob([page], { type: "text/html" }));
    complain("");
    // A browser blocks a new tab that comes too long after the click.
    if (!open(href)) find("state").replaceChildren(element("a", "Open the explanation", { href, target: "_blank" }));
  } catch (failure) {
    complain(failure.message);
  }
}

async function copy() {
  getSelection().selectAllChildren(output);
  // The clipboard's own interface is only for pages on this machine or under HTTPS.
  const isCopied = await (navigator.clipboard?.writeText(output.textContent).then(() => true, () => false) ?? document.execCommand("copy"));
  find("state").textContent = isCopied ? "Copied" : "Selected. Press Ctrl+C to copy it";
}

async function translateDocument(file) {
  chosenDocument = file;
  uploading.abort();
  const { signal } = uploading = new AbortController();
  find("column-field").hidden = !/\.(csv|tsv|tab)$/i.test(file.name);
  find("download").textContent = `Translating ${file.name}…`;
  try {
    if (!settings) await connect();
    if (file.size >= settings.fileSizeLimit) throw new Failure(`A document may have ${settings.fileSizeLimit / 1e6} MB at most.`);
    const href = await engine.translateFile(job(), file, find("column").value.trim(), signal);
    const link = element("a", `Download ${file.name} in ${target.selectedOptions[0].text}`, { href, download: "" });
    find("download").replaceChildren(link, " (for ten minutes)");
    complain("");
    link.focus();
  } catch (failure) {
    if (signal.aborted) return;
    find("download").textContent = "";
    complain(failure.message);
  }
}

function edited() {
  storage((kept) => kept.clear());
  keep();
  changed();
}

text.oninput = key.oninput = edited;
source.onchange = target.onchange = () => {
  if (settings) showLanguages();
  edited();
};
key.onkeydown = (event) => {
  if (event.key !== "Enter") return;
  event.preventDefault();
  text.focus();
};
text.onkeyup = text.onclick = showAlternatives;
find("swap").onclick = () => {
  if (!settings) return;
  const earlierSource = source.value;
  if (output.ariaBusy === "false") text.value = output.textContent;
  source.value = target.value;
  showLanguages();
  target.value = earlierSource;
  source.onchange();
};
find("explain").onclick = explain;
find("copy").onclick = copy;
find("file").onchange = ({ target: { files } }) => {
  if (files.length) translateDocument(files[0]);
};
find("column").onchange = () => translateDocument(chosenDocument);
document.ondragover = (event) => {
  if (event.dataTransfer.types.includes("Files")) event.preventDefault();
};
document.ondrop = (event) => {
  if (!event.dataTransfer.files.length || find("documents").hidden) return;
  event.preventDefault();
  translateDocument(event.dataTransfer.files[0]);
};
onresize = showLength;

text.value ||= recall("text");
key.value ||= recall("key");
changed();
