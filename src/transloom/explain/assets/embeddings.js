function embeddingsSection() {
  const texts = trace.source.map(({ text }) => text);
  const longest = texts.slice(0, -1).reduce((best, text, i) => (text.length > texts[best].length ? i : best), 0);
  return live("embeddings", { token: longest }, ({ token }, change) => {
    const { id } = trace.source[token], { rows, neighbours } = trace.embeddings[token];
    const oneHot = make("div.one-hot", make("div", [], { style: `left: calc((100% - 4px) * ${id / config.vocab_size})` }));
    const caption = (key) => [make("div"), make("div.head", say(key, { id }))];
    const lookup = grid("auto minmax(0, 1fr)", [
      caption("one_hot"), make("div"), oneHot,
      caption("table"),
      rows.map(([row, text, values]) => {
        const kind = row === id ? "" : ".dim";
        return [make(`div.label${kind}`, `${visible(text)}  ${row}`), strip(values, say("row", { id: row }), { decimals: 3 })];
      }),
      caption("row"), make("div.label", chip(texts[token], ".on")), vector(rows.find(([row]) => row === id)[2], say("row", { id }), 3),
    ]);
    const lists = Object.entries(neighbours).map(([side, found]) =>
      make(`div${side === "target" ? ".target" : ""}`, [
        note(`among_${side}`),
        grid("auto 1fr auto", found.map(([text, cosine]) => [make("div.label", chip(text)), bar(cosine), make("div.figure", cosine.toFixed(2))])),
      ]),
    );
    return [
      tokenChoice(texts, token, (token) => change({ token })),
      card("lookup", lookup, legend()),
      card("neighbours", make("div.columns", lists, { style: "gap: 1rem 2.5rem" })),
    ];
  });
}
