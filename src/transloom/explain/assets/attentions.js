function attentionsSection() {
  const kinds = Object.keys(ATTENTIONS);
  return live({ kind: 2, layer: config.decoder_layers - 1, head: 0 }, (state, change) => {
    const kind = kinds[state.kind], attention = ATTENTIONS[kind];
    const layers = trace.layers[attention.stack].map((layer) => layer[attention.sublayer].weights);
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
      make("div.controls", choice("kind", kinds.map((kind) => say(`${kind}_attention`)), state.kind, (kind) => change({ kind }))),
      note(`${kind}_attention_note`),
      make("div.columns", [card("every_head", thumbnails), card("one_head", links(attention, layers[chosenLayer][state.head]))]),
    ];
  });
}

/** Two columns of tokens, joined by lines as dark as their weights. */
function links({ queries, keys }, weights) {
  const shape = (tag, attributes) => {
    const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
    Object.entries(attributes).forEach(([name, value]) => element.setAttribute(name, value));
    return element;
  };
  const height = Math.max(weights.length, weights[0].length);
  const lines = shape("svg", { viewBox: `0 0 1 ${height}`, preserveAspectRatio: "none", style: `height: ${1.9 * height}rem` });
  const figures = make("div.side.figure");
  const show = (onlyQuery, onlyKey) => {
    const shown = weights.flatMap((row, query) => row.map((weight, key) => ({ query, key, weight })))
      .filter(({ query, key }) => query === (onlyQuery ?? query) && key === (onlyKey ?? key));
    lines.replaceChildren(...shown.filter(({ weight }) => weight > 0.01).map(({ query, key, weight }) =>
      shape("line", { x1: 0, y1: query + 0.5, x2: 1, y2: key + 0.5, opacity: weight })));
    figures.replaceChildren(...(weights[onlyQuery] ?? []).map((weight) => make("div", weight.toFixed(2))));
  };
  const column = (tokens, point) =>
    make(`div.side${sideOf(tokens)}`, trace[tokens].map(({ text }, index) =>
      make("button.chip", visible(text), {
        onpointerenter: () => point(index), onfocus: () => point(index), onclick: () => point(index), onblur: () => show(),
      })));
  show();
  return make("div.links", [column(queries, (query) => show(query)), lines, column(keys, (key) => show(undefined, key)), figures],
    { onmouseleave: () => show() });
}
