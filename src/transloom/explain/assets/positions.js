function positionsSection() {
  const { table, similarity, embedded, sum } = trace.positions;
  const limit = Math.max(...sum.flat().map(Math.abs)) * 0.7;
  const sums = grid("max-content 1fr auto 1fr auto 1fr", [
    ["", say("scaled_embedding"), "", say("sinusoids"), "", say("encoder_input")].map((text) => make("div.head", text)),
    trace.source.map(({ text }, position) => [
      make("div.label", `${visible(text)}  ${position}`),
      strip(embedded[position], limit), make("div", "+"),
      strip(table[position].slice(0, sum[0].length), limit), make("div", "="),
      strip(sum[position], limit),
    ]),
  ]);
  const likeness = heatmap(similarity, { floor: Math.min(...similarity.flat()), positive: WEIGHT, style: "height: 16rem" });
  return [
    make("div.columns", [
      card("waves", heatmap(table, { limit: 1, style: "height: 16rem" })),
      card("similarity", likeness),
    ]),
    card("added", make("div.scroll", sums)),
  ];
}
