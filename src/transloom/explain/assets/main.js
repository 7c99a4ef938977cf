// Each step of the tour: its name in the words file, what draws it, and the code that does it.
const TOUR = [
  ["tokens", tokensSection, "PreTrainedTokenizerFast"],
  ["embeddings", embeddingsSection, "TokenEmbedding"],
  ["positions", positionsSection, "PositionalEncoding"],
  ["block", blockSection, "EncoderLayer, DecoderLayer"],
  ["attentions", attentionsSection, "SelfAttention, CrossAttention"],
  ["generation", generationSection, "Decoder, beam_search"],
];
config.source_lang ??= say("source");
config.target_lang ??= say("target");

const sections = TOUR.map(([key, draw, name], index) =>
  make("section", [
    make("h2", [make("span.number", `${index + 1}`), say(key), make("code", name)]),
    make("p", say(`${key}_intro`)),
    draw(),
  ], { id: key }));

document.title = `${trace.text} · Transloom`;
document.body.append(
  make("header", [
    make("p.eyebrow", say("title")),
    make("h1", trace.text, { dir: "auto" }),
    make("p.translation", trace.target ?? trace.translation, { dir: "auto" }),
    trace.target !== null && make("p", [say("own_translation"), " ", trace.translation]),
    note("about", { parameters: trace.parameters }),
  ]),
  make("nav", make("div", TOUR.map(([key], index) =>
    make("button", `${index + 1} ${say(key)}`, { onclick: () => sections[index].scrollIntoView({ behavior: "smooth" }) })))),
  ...sections,
);
