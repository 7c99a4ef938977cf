function positionsSection() {
  const { table: sinusoids, similarity, embedded } = trace.positions;
  const sums = embedded.map((row, position) => row.map((x, index) => x + sinusoids[position][index]));
  const limit = 0.7 * sums.flat().reduce((most, value) => Math.max(most, Math.abs(value)), 0);
  const rows = trace.source.map(({ text }, position) => {
    const term = (key, vectors) => strip(vectors[position], `${say(key)}: ${visible(text)}, ${position}`, { limit, decimals: 3 });
    return [
      make("div.label", `${visible(text)}  ${position}`),
      term("scaled_embedding", embedded), make("div", "+"), term("sinusoids", sinusoids), make("div", "="), term("encoder_input", sums),
    ];
  });
  const heads = ["", say("scaled_embedding"), "", say("sinusoids"), "", say("encoder_input")].map((text) => make("div.head", text));
  const matrix = (key, values, colours) => card(key, opener(".picture", heatmap(values, { ...colours, style: "height: 16rem" }), say(key),
    () => table([say("sinusoids"), ...range(values[0].length)], values.map((row, position) => [position, ...row.map((x) => fixed(x, 3))])),
    { ariaLabel: say(key) }));
  return [
    make("div.columns", [
      matrix("waves", sinusoids, { limit: 1 }),
      matrix("similarity", similarity, { floor: Math.min(...similarity.flat()), positive: WEIGHT }),
    ]),
    card("added", make("div.scroll", grid("max-content 1fr auto 1fr auto 1fr", [heads, rows]))),
  ];
}
