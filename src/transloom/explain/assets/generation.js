function generationSection() {
  // The search may go on after the best translation has ended, in case a longer one beats it.
  const steps = Math.max(trace.choices.length, trace.beams.length);
  const slider = make("input", [], { type: "range", min: 0, max: steps - 1, value: 0, ariaLabel: say("generation") });
  const counter = make("output"), view = make("div");
  const show = (step) => {
    slider.value = step;
    step = slider.valueAsNumber;
    counter.value = say("step", { step: step + 1, steps });
    const produced = trace.produced.map(({ text }, index) => {
      const { candidates, taken, rank } = trace.choices[index], doubted = trace.target !== null && rank > 1;
      const content = [visible(text), make("small", percent(candidates[taken][1]))];
      return option(doubted ? ".chip.doubt" : ".chip", content, index === step, () => show(index));
    });
    const next = step < trace.choices.length ? nextTokens(step) : card("ended");
    view.replaceChildren(
      make("div.chips", produced),
      make("div.columns", [next, trace.target === null ? beams(trace.beams[step]) : disagreements(show)]),
    );
  };
  slider.oninput = () => show(slider.valueAsNumber);
  const move = (label, key, by) => make("button", label, { ariaLabel: say(key), onclick: () => show(slider.valueAsNumber + by) });
  show(0);
  return make("div.target", [make("div.stepper", [move("←", "back", -1), slider, move("→", "on", 1), counter]), view]);
}

function nextTokens(step) {
  const { candidates, taken } = trace.choices[step];
  const rows = candidates.map(([text, probability], index) => [
    make("div.label", chip(text, index === taken ? ".on" : "")), bar(probability), make("div.figure.probability", percent(probability)),
  ]);
  const soFar = make("div.chips.so-far", trace.shifted.slice(0, step + 1).map(({ text }) => chip(text)));
  return card("next", soFar, note("likeliest"), grid("auto 1fr auto", rows));
}

function beams(candidates) {
  const rows = candidates.map(({ tokens, score, fate }) => {
    const dim = fate === "dropped" ? ".dim" : "";
    return [
      make(`div.beam${dim}`, [tokens.slice(0, -1).join(""), make("b", tokens.at(-1))]),
      make(`div.figure${dim}`, score.toFixed(2)),
      make(`div.fate.${fate}${dim}`, say(fate)),
    ];
  });
  return card("beams", grid("minmax(0, 1fr) auto auto", rows));
}

function disagreements(show) {
  const rows = trace.choices.flatMap(({ candidates, rank }, step) =>
    rank === 1 ? [] : [
      make("div.label", make("button.chip.doubt", visible(trace.produced[step].text), { onclick: () => show(step) })),
      make("div", [say("prefers", { rank }), " ", chip(candidates[0][0]), " ", percent(candidates[0][1])]),
    ]);
  return card("disagreements", rows.length ? grid("auto 1fr", rows) : make("p", say("agrees")));
}
