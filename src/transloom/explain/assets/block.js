function blockSection() {
  const kinds = Object.keys(ATTENTIONS);
  return live("block", { kind: 0, layer: 0, head: 0, token: 1 }, (state, change) => {
    const attention = ATTENTIONS[kinds[state.kind]], { layers } = trace.layers[attention.stack];
    const askers = trace[attention.queries].map(({ text }) => text);
    const layer = Math.min(state.layer, layers.length - 1), token = Math.min(state.token, askers.length - 1);
    const oneBased = (count) => range(count).map((index) => index + 1);
    return [
      make("div.controls", [
        choice("kind", kinds.map((kind) => say(`${kind}_attention`)), state.kind, (kind) => change({ kind })),
        choice("layer", oneBased(layers.length), layer, (layer) => change({ layer })),
        choice("head", oneBased(config.num_heads), state.head, (head) => change({ head })),
      ]),
      tokenChoice(askers, token, (token) => change({ token }), sideOf(attention.queries)),
      attentionStages(kinds[state.kind], layers[layer][attention.sublayer], state.head, token),
      feedForwardStages(layers[layer].feed_forward, token, attention.stack),
    ];
  });
}

function stage(key, shape, name, picture, kind = "") {
  const title = make("h3", [say(key), make("span.shape", `(${shape.join(" × ")})`), name && make("code", name)]);
  return make(`div.stage.${key}${kind}`, [make("div", [title, note(`${key}_note`)]), picture]);
}

/** A stage whose result is a vector, with a button for its arithmetic if the page has all its terms. */
function vectorStage(key, shape, name, values, arithmetic) {
  const button = arithmetic && opener(".arithmetic", say("show_arithmetic"), say(key), arithmetic, { ariaLabel: `${say(key)}: ${say("show_arithmetic")}` });
  return stage(key, shape, name, make("div", [vector(values, say(key)), button ?? null]));
}

/** The stages of a sublayer, within its residual connection and its norm. */
function withinResidual(residual, count, inside) {
  const shape = [count, config.d_model];
  const norm = vectorStage("norm", shape, "Residual", residual.norm.output, () => normArithmetic(residual.norm));
  return make("div.flow", [
    vectorStage("input", shape, null, residual.input),
    config.norm === "pre" && norm,
    inside,
    vectorStage("residual", shape, "Residual", residual.sum, () => residualArithmetic(residual)),
    config.norm === "post" && norm,
  ]);
}

function attentionStages(kind, sublayer, head, token) {
  const { name, keys, stack } = ATTENTIONS[kind], count = sublayer.sum.length;
  const terms = attentionOf(kind, sublayer, head, token), residual = residualOf(stack, sublayer, token);
  const labels = trace[keys].map(({ text }) => visible(text));
  const rows = trace[keys].map(({ text }, key) => [
    make("div.label", chip(text, sideOf(keys))),
    strip(terms.keys[key], `${say("key_column")}: ${labels[key]}`),
    opener(".figure.score", fixed(terms.scores[key], 2), `${say("score_column")}: ${labels[key]}`, () => scoreArithmetic(terms, key)),
    make("div.figure", terms.masked[key] === -Infinity ? "−∞" : "✓"),
    bar(terms.weights[key]),
    opener(".figure.weight", fixed(terms.weights[key], 3), say("weight_column"), () => softmaxArithmetic(terms, labels)),
    strip(terms.values[key], `${say("value_column")}: ${labels[key]}`),
  ]);
  const comparison = grid("max-content 1fr auto auto 1.2fr auto 1fr", [
    make("div"), make("div.head", say("key_column")), make("div.head", say("score_column")),
    make("div.head", say("mask_column")), make("div.head", say("weight_column"), { style: "grid-column: span 2" }),
    make("div.head", say("value_column")), rows,
  ], ".keys");
  return card(`${kind}_attention`, withinResidual(residual, count, [
    vectorStage("query", [count, headWidth], name, terms.query),
    stage("compare", [count, labels.length], "attend", make("div.scroll", comparison), ".wide"),
    vectorStage("mixed", [count, headWidth], "attend", terms.mixed, () => mixedArithmetic(terms, labels)),
    vectorStage("joined", [count, config.d_model], name, residual.update),
  ]));
}

function feedForwardStages(sublayer, token, stack) {
  const count = sublayer.sum.length, residual = residualOf(stack, sublayer, token);
  return card("feed_forward", stack === "decoder" && note("after_cross"), withinResidual(residual, count, [
    vectorStage(config.activation, [count, config.d_ff], "FeedForward", sublayer.hidden[token]),
    vectorStage("contracted", [count, config.d_model], "FeedForward", residual.update),
  ]));
}
