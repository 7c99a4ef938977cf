function blockSection() {
  const kinds = Object.keys(ATTENTIONS);
  return live({ kind: 0, layer: 0, head: 0, token: 1 }, (state, change) => {
    const attention = ATTENTIONS[kinds[state.kind]], layers = trace.layers[attention.stack];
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

/** The stages of a sublayer, within its residual connection and its norm. */
function withinResidual(values, token, inside) {
  const shape = [values.input.length, config.d_model];
  const norm = stage("norm", shape, "Residual", vector(values.normed[token]));
  return make("div.flow", [
    stage("input", shape, null, vector(values.input[token])),
    config.norm === "pre" && norm,
    inside,
    stage("residual", shape, "Residual", vector(values.sum[token])),
    config.norm === "post" && norm,
  ]);
}

function attentionStages(kind, values, head, token) {
  const { name, keys } = ATTENTIONS[kind], count = values.input.length;
  const rows = trace[keys].map(({ text }, key) => {
    const masked = kind === "decoder" && key > token, dim = masked ? ".dim" : "", weight = values.weights[head][token][key];
    return [
      make(`div.label${dim}`, chip(text, sideOf(keys))),
      strip(values.keys[head][key], undefined, dim),
      make(`div.figure.score${dim}`, values.scores[head][token][key].toFixed(2)),
      make("div.figure", masked ? "−∞" : "✓"),
      bar(weight),
      make("div.figure.weight", weight.toFixed(3)),
      strip(values.values[head][key], undefined, dim),
    ];
  });
  const table = grid("max-content 1fr auto auto 1.2fr auto 1fr", [
    make("div"), make("div.head", say("key_column")), make("div.head", say("score_column")),
    make("div.head", say("mask_column")), make("div.head", say("weight_column")), make("div"),
    make("div.head", say("value_column")), rows,
  ], ".keys");
  return card(`${kind}_attention`, withinResidual(values, token, [
    stage("query", [count, headWidth], name, vector(values.queries[head][token])),
    stage("compare", [count, trace[keys].length], "attend", make("div.scroll", table), ".wide"),
    stage("mixed", [count, headWidth], "attend", vector(values.mixed[head][token])),
    stage("joined", [count, config.d_model], name, vector(values.update[token])),
  ]));
}

function feedForwardStages(values, token, stack) {
  const count = values.input.length;
  return card("feed_forward", stack === "decoder" && note("after_cross"), withinResidual(values, token, [
    stage(config.activation, [count, config.d_ff], "FeedForward", vector(values.hidden[token])),
    stage("contracted", [count, config.d_model], "FeedForward", vector(values.update[token])),
  ]));
}
