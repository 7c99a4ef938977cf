// Each step of the tour: its name in the words file, what draws it, and the code that does it.
const TOUR = [
  ["tokens", tokensSection, trace.tokenizer],
  ["embeddings", embeddingsSection, "TokenEmbedding"],
  ["positions", positionsSection, "PositionalEncoding"],
  ["block", blockSection, "EncoderLayer, DecoderLayer"],
  ["attentions", attentionsSection, "SelfAttention, CrossAttention"],
  ["generation", generationSection, "Decoder, beam_search"],
];
const languageTags = {};
for (const side of ["source", "target"]) {
  const label = config[`${side}_lang`] ?? say(side), names = new Intl.DisplayNames(document.documentElement.lang, { type: "language" });
  languageTags[side] = /^[a-z]{2,3}$/i.test(label) ? label : "";
  config[`${side}_lang`] = languageTags[side] ? names.of(label) : label;
}

const sections = TOUR.map(([key, draw, name], index) =>
  make("section", [
    make("h2", [make("span.number", `${index + 1}`), say(key), make("code", name)], { tabIndex: -1 }),
    make("p", say(`${key}_intro`)),
    draw(),
  ], { id: key }));

function goTo(section) {
  section.scrollIntoView();
  section.querySelector("h2").focus({ preventScroll: true });  // so that Tab goes on from there
}

document.title = `${trace.text} · Transloom`;
document.body.append(
  make("header", [
    make("p.eyebrow", say("title")),
    make("h1", trace.text, { dir: "auto", lang: languageTags.source }),
    make("p.translation", trace.target ?? trace.translation, { dir: "auto", lang: languageTags.target }),
    trace.target !== null && make("p", [say("own_translation"), " ", trace.translation]),
    note("about", { parameters: trace.parameters }),
    trace.variant !== null && make("p", make("strong", say("variant", { name: trace.variant }))),
  ]),
  make("nav", make("div", TOUR.map(([key], index) =>
    make("button", `${index + 1} ${say(key)}`, { onclick: () => goTo(sections[index]) })))),
  make("main", sections),
);
