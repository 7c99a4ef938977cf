function mergesCard() {
  const mostMerged = trace.merges.reduce((best, [, steps], i) => (steps.length > trace.merges[best][1].length ? i : best), 0);
  const merges = live("tokens", { word: mostMerged }, ({ word }, change) => [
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

/** What `translate` does before and after the model, if that makes any difference to this text. */
function wayThereCard() {
  const { sentences, masked, warnings } = trace.way_there;
  const joined = (tokens) => tokens.map(({ text }) => text).join("").replace("</s>", "").replaceAll("▁", " ").trim();
  const read = joined(trace.source), written = joined(trace.produced);
  if (read === trace.text && written === trace.translation) return null;
  const rows = [["typed", trace.text], ["model_reads", read], ["model_writes", written], ["restored", trace.translation]];
  return card("way_there",
    sentences !== 1 && make("p", say(sentences ? "first_of_several" : "only_copied", { sentences })),
    grid("auto minmax(0, 1fr)", rows.map(([key, text]) => [make("div.head", say(key)), make("div.beam", text, { dir: "auto" })])),
    masked.map(([text, result]) => make("p", say("masked", { text, result }))),
    warnings.map((warning) => make("p", warning, { lang: "en" })));
}

function tokensSection() {
  const withIds = (tokens) => make("div.chips", tokens.map(({ text, id }) => chip(text, "", id)));
  const unseen = trace.unseen.map(([text, tokens]) => [make("div", text), withIds(tokens)]);
  return [trace.target === null && wayThereCard(), card("pieces", withIds(trace.source)), make("div.columns", [trace.merges.length > 0 && mergesCard(), card("unseen", unseen)])];
}
