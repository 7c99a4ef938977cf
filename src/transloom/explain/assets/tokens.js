function mergesCard() {
  const mostMerged = trace.merges.reduce((best, [, steps], i) => (steps.length > trace.merges[best][1].length ? i : best), 0);
  const merges = live({ word: mostMerged }, ({ word }, change) => [
    tokenChoice(trace.merges.map(([text]) => text), word, (word) => change({ word })),
    trace.merges[word][1].map(([pieces, place, number]) =>
      make("div.merge", [
        note(number ? "merge_number" : "characters", { number }),
        make("div.chips", pieces.map((piece, index) => chip(piece, index === place ? ".on" : ""))),
      ]),
    ),
  ]);
  return card("merges", merges);
}

function tokensSection() {
  const withIds = (tokens) => make("div.chips", tokens.map(({ text, id }) => chip(text, "", id)));
  const unseen = trace.unseen.map(([text, tokens]) => [make("div", text), withIds(tokens)]);
  return [card("pieces", withIds(trace.source)), make("div.columns", [trace.merges.length > 0 && mergesCard(), card("unseen", unseen)])];
}
