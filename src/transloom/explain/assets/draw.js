// The pieces that every section is built from. Text only ever enters as a text node.

const say = (key, values = {}) =>
  words[key].replace(/\{(\w+)\}/g, (_, name) => ({ ...config, d_k: headWidth, beams: trace.beam_size, ...values })[name].toLocaleString("en"));
const fixed = (value, decimals = trace.decimals) => (value === -Infinity ? "−∞" : value.toFixed(decimals));
const visible = (text) => text.replace(/^ +| +$/g, (spaces) => "·".repeat(spaces.length)).replace(/[\t\n\r]/g, "↵");
const percent = (share) => (share > 0 && share < 0.0005 ? "<0.1%" : `${(100 * share).toFixed(1)}%`);
const sideOf = (tokens) => (tokens === "source" ? "" : ".target");

/** make("div.card", children, properties) */
function make(selector, children = [], properties = {}) {
  const [tag, ...classes] = selector.split(".");
  const element = Object.assign(document.createElement(tag), properties);
  element.classList.add(...classes);
  element.append(...[children].flat(Infinity).filter((child) => child !== null && child !== false));
  return element;
}

const note = (key, values) => make("p.note", say(key, values));
const card = (key, ...children) => make("div.card", [make("h3", say(key)), note(`${key}_note`), children]);
const grid = (columns, cells, kind = "") => make(`div.grid${kind}`, cells, { style: `grid-template-columns: ${columns}` });
const bar = (share) => make("div.bar", make("div", [], { style: `width: ${100 * Math.max(0, share)}%` }));
const chip = (text, kind = "", under = null) => make(`span.chip${kind}`, [visible(text), under !== null && make("small", `${under}`)]);

/** A part of the page that `draw(state, change)` draws anew at each `change({...})`. The address keeps its state. */
function live(name, state, draw) {
  const holder = make("div"), address = () => new URLSearchParams(location.hash.slice(1));
  const change = (changes) => {
    const controls = () => [...holder.querySelectorAll("button, input")];
    const focused = controls().indexOf(document.activeElement), scrolled = holder.querySelector(".chips")?.scrollLeft;
    holder.replaceChildren(...draw(Object.assign(state, changes), remember).flat().filter(Boolean));
    holder.querySelector(".chips")?.scrollTo(scrolled, 0);
    controls()[focused]?.focus({ preventScroll: true });
  };
  const remember = (changes) => {
    change(changes);
    const fields = address();
    fields.set(name, Object.values(state).join("_"));
    if (location.protocol !== "about:") history.replaceState(null, "", `${location.href.split("#")[0]}#${fields}`);  // not in a notebook's frame
  };
  const first = { ...state }, stored = address().get(name)?.split("_").map(Number) ?? [];
  try {
    change(Object.fromEntries(stored.map((value, index) => [Object.keys(state)[index], value])));
  } catch {
    change(first);  // the address is from a page of another model or sentence
  }
  return holder;
}

const scrollable = (content, key) => make("div.scroll", content, { tabIndex: 0, role: "group", ariaLabel: say(key) });

/** A button that opens `content()` in a dialog. The browser gives the focus back when that closes. */
function opener(selector, face, title, content, properties = {}) {
  const onclick = () => {
    const close = make("button", say("close"), { onclick: () => dialog.close() });
    const dialog = make("dialog", [make("div.title", [make("h2", title), close]), content()], { ariaLabel: title, onclose: () => dialog.remove() });
    document.body.append(dialog);
    dialog.showModal();
  };
  return make(`button.opens${selector}`, face, { onclick, ariaHasPopup: "dialog", ...properties });
}

function table(heads, rows) {
  const row = ([first, ...rest]) => make("tr", [make("th", `${first}`, { scope: "row" }), rest.map((cell) => make("td", cell))]);
  return scrollable(make("table", [make("thead", make("tr", heads.map((head) => make("th", `${head}`)))), make("tbody", rows.map(row))]), "numbers");
}

const option = (selector, content, isChosen, onclick, more = {}) =>
  make(`button${selector}`, content, { ariaPressed: `${isChosen}`, onclick, ...more });

function choice(name, labels, chosen, choose) {
  const options = labels.map((label, index) => option("", `${label}`, index === chosen, () => choose(index)));
  return make(`div.choice.${name}`, [make("span", say(name)), options], { role: "group", ariaLabel: say(name) });
}

function tokenChoice(texts, chosen, choose, kind = "") {
  const options = texts.map((text, index) => option(".chip", visible(text), index === chosen, () => choose(index)));
  return make(`div.chips.one-row${kind}`, options);
}

const NEGATIVE = [59, 130, 220], POSITIVE = [225, 95, 25], WEIGHT = [13, 148, 136];

/** One pixel a number. Zero is transparent, so the colours suit a light and a dark page. */
function heatmap(rows, { limit, floor = 0, positive = POSITIVE, kind = "", style = "" } = {}) {
  limit ??= rows.flat().reduce((most, value) => Math.max(most, Math.abs(value)), 1e-9);
  const canvas = make(`canvas${kind}`, [], { width: rows[0].length, height: rows.length, style });
  const image = new ImageData(canvas.width, canvas.height);
  rows.flat().forEach((value, index) =>
    image.data.set([...(value < floor ? NEGATIVE : positive), (255 * Math.abs(value - floor)) / (limit - floor)], 4 * index));
  canvas.getContext("2d").putImageData(image, 0, 0);
  return canvas;
}

/** A vector as colours, which opens as numbers. */
const strip = (values, title, { limit, decimals } = {}) =>
  opener(".picture", heatmap([values], { limit, kind: ".strip" }), title,
    () => table([say("place"), say("number")], values.map((value, index) => [index, fixed(value, decimals)])), { ariaLabel: title });

const vector = (values, title, decimals) =>
  make("div", [strip(values, title, { decimals }), make("div.numbers", `${values.slice(0, 5).map((value) => fixed(value, decimals)).join(", ")}, …`)]);
const legend = () =>
  make("div.legend", [say("negative"), heatmap([range(41).map((step) => step / 20 - 1)]), make("span", say("positive")), make("span", say("legend"))]);
