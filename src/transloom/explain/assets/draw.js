// The packed numbers, and the pieces that every section is built from. Text only ever enters as a text node.

const packed = Uint8Array.from(atob(document.getElementById("packed").textContent), (byte) => byte.charCodeAt(0));
const unpacked = new Blob([packed]).stream().pipeThrough(new DecompressionStream("gzip"));
const { trace, words } = await new Response(unpacked).json();
const { config } = trace;
const headWidth = config.d_model / config.num_heads;

// For each kind of attention: where it is, which tokens ask, and which tokens are looked at.
const ATTENTIONS = {
  encoder: { stack: "encoder", sublayer: "self_attention", queries: "source", keys: "source", name: "SelfAttention" },
  decoder: { stack: "decoder", sublayer: "self_attention", queries: "shifted", keys: "shifted", name: "SelfAttention" },
  cross: { stack: "decoder", sublayer: "cross_attention", queries: "shifted", keys: "source", name: "CrossAttention" },
};

const say = (key, values = {}) =>
  words[key].replace(/\{(\w+)\}/g, (_, name) => ({ ...config, d_k: headWidth, ...values })[name].toLocaleString("en"));
const range = (count) => [...Array(count).keys()];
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

/** A part of the page that `draw(state, change)` draws anew whenever `change({...})` is called. */
function live(state, draw) {
  const holder = make("div");
  const change = (changes) => {
    const buttons = () => [...holder.querySelectorAll("button")];
    const focused = buttons().indexOf(document.activeElement);
    holder.replaceChildren(...draw(Object.assign(state, changes), change).flat());
    buttons()[focused]?.focus({ preventScroll: true });
  };
  change({});
  return holder;
}

const option = (selector, content, isChosen, onclick, more = {}) =>
  make(`button${selector}`, content, { ariaPressed: `${isChosen}`, onclick, ...more });

function choice(name, labels, chosen, choose) {
  const options = labels.map((label, index) => option("", `${label}`, index === chosen, () => choose(index)));
  return make(`div.choice.${name}`, [make("span", say(name)), options]);
}

function tokenChoice(texts, chosen, choose, kind = "") {
  const options = texts.map((text, index) => option(".chip", visible(text), index === chosen, () => choose(index)));
  return make(`div.chips${kind}`, options);
}

const NEGATIVE = [37, 99, 176], POSITIVE = [200, 78, 16], ZERO = [246, 244, 239], WEIGHT = [29, 36, 51];

/** One pixel a number, which shows under the pointer. */
function heatmap(rows, { limit, floor = 0, positive = POSITIVE, kind = "", style = "" } = {}) {
  limit ??= rows.flat().reduce((most, value) => Math.max(most, Math.abs(value)), 1e-9);
  const canvas = make(`canvas${kind}`, [], { width: rows[0].length, height: rows.length, style });
  const image = new ImageData(canvas.width, canvas.height);
  rows.flat().forEach((value, index) => {
    const strength = Math.min(1, Math.abs(value - floor) / (limit - floor)), colour = value < floor ? NEGATIVE : positive;
    image.data.set([...ZERO.map((zero, channel) => zero + strength * (colour[channel] - zero)), 255], 4 * index);
  });
  canvas.getContext("2d").putImageData(image, 0, 0);
  canvas.onpointermove = ({ offsetX, offsetY }) => {
    const row = Math.floor((offsetY / canvas.clientHeight) * canvas.height);
    const column = Math.floor((offsetX / canvas.clientWidth) * canvas.width);
    canvas.title = `[${rows.length > 1 ? `${row}, ` : ""}${column}] = ${rows[row]?.[column]}`;
  };
  return canvas;
}

const strip = (values, limit, kind = "") => heatmap([values], { limit, kind: `.strip${kind}` });
const vector = (values, decimals = 2) =>
  make("div", [strip(values), make("div.numbers", `${values.map((value) => value.toFixed(decimals)).join(", ")}, …`)]);
const legend = () =>
  make("div.legend", [say("negative"), heatmap([range(41).map((step) => step / 20 - 1)]), make("span", say("positive")), make("span", say("legend"))]);
