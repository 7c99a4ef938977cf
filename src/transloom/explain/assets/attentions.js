function attentionsSection() {
  const kinds = Object.keys(ATTENTIONS);
  return live("attentions", { kind: 2, layer: config.decoder_layers - 1, head: 0, query: -1, key: -1 }, (state, change) => {
    const kind = kinds[state.kind], attention = ATTENTIONS[kind];
    const layers = trace.layers[attention.stack].layers.map((layer) => layer[attention.sublayer].weights);
    const chosenLayer = Math.min(state.layer, layers.length - 1);
    const thumbnails = make("div.thumbnails", [
      make("div"),
      range(config.num_heads).map((head) => make("div", `${say("head")} ${head + 1}`)),
      layers.map((heads, layer) => [
        make("div", `${say("layer")} ${layer + 1}`),
        heads.map((weights, head) =>
          option("", heatmap(weights, { limit: 0.8, positive: WEIGHT }), layer === chosenLayer && head === state.head,
            () => change({ layer, head }), { ariaLabel: `${say("layer")} ${layer + 1}, ${say("head")} ${head + 1}` }),
        ),
      ]),
    ], { style: `grid-template-columns: auto repeat(${config.num_heads}, minmax(0, 1fr))` });
    return [
      make("div.controls", choice("kind", kinds.map((kind) => say(`${kind}_attention`)), state.kind, (kind) => change({ kind, query: -1, key: -1 }))),
      note(`${kind}_attention_note`),
      make("div.columns", [card("every_head", thumbnails), card("one_head", links(attention, layers[chosenLayer][state.head], state, change))]),
    ];
  });
}

/** Two columns of tokens, joined by lines as dark as their weights. A chosen token has its lines alone, and their weights. */
function links({ queries, keys }, weights, chosen, change) {
  const shape = (tag, attributes) => {
    const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
    Object.entries(attributes).forEach(([name, value]) => element.setAttribute(name, value));
    return element;
  };
  const height = Math.max(weights.length, weights[0].length);
  const lines = shape("svg", { viewBox: `0 0 1 ${height}`, preserveAspectRatio: "none", style: `height: ${1.9 * height}rem` });
  weights.forEach((row, query) => row.forEach((weight, key) => {
    const isShown = weight > 0.01 && [-1, query].includes(chosen.query) && [-1, key].includes(chosen.key);
    if (isShown) lines.append(shape("line", { x1: 0, y1: query + 0.5, x2: 1, y2: key + 0.5, opacity: weight }));
  }));
  const figures = (values) => make("div.side.figure", values.map((weight) => make("div", weight.toFixed(2))));
  const column = (tokens, side) =>
    make(`div.side.${side}${sideOf(tokens)}`, trace[tokens].map(({ text }, index) =>
      option(".chip", visible(text), index === chosen[side], () => change({ query: -1, key: -1, [side]: index === chosen[side] ? -1 : index }))));
  return make("div.links", [
    figures(chosen.key < 0 ? [] : weights.map((row) => row[chosen.key])),
    column(queries, "query"), lines, column(keys, "key"),
    figures(weights[chosen.query] ?? []),
  ]);
}
