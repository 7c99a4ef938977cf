function generationSection() {
  // The search may go on after the best translation has ended, in case a longer one beats it.
  const steps = Math.max(trace.choices.length, trace.beams.length);
  const slider = make("input", [], { type: "range", min: 0, max: steps - 1, ariaLabel: say("generation") }), counter = make("output");
  let show;
  // The slider is drawn only once, because replacing it would end a drag.
  const view = live("generation", { step: 0 }, (state, change) => {
    show = (step) => change({ step: Math.min(Math.max(step, 0), steps - 1) });
    slider.value = state.step;
    const step = slider.valueAsNumber;
    counter.value = say("step", { step: step + 1, steps });
    const produced = trace.produced.map(({ text }, index) => {
      const { candidates, taken, rank } = trace.choices[index], doubted = trace.target !== null && rank > 1;
      const content = [visible(text), make("small", percent(candidates[taken][1]))];
      return option(doubted ? ".chip.doubt" : ".chip", content, index === step, () => show(index));
    });
    const next = step < trace.choices.length ? nextTokens(step) : card("ended");
    return [
      make("div.chips.one-row", produced),
      make("div.columns", [trace.target === null ? beams(step) : disagreements(show), next]),
      step === trace.beams.length - 1 && outcome(),
    ];
  });
  slider.oninput = () => show(slider.valueAsNumber);
  const move = (label, key, by) => make("button", label, { ariaLabel: say(key), onclick: () => show(slider.valueAsNumber + by) });
  return make("div.target", [make("div.stepper", [move("←", "back", -1), slider, move("→", "on", 1), counter]), view]);
}

function nextTokens(step) {
  const { candidates, taken } = trace.choices[step];
  const rows = candidates.map(([text, probability], index) => [
    make("div.label", chip(text, index === taken ? ".on" : "")), bar(probability), make("div.figure.probability", percent(probability)),
  ]);
  const soFar = make("div.chips.so-far", [step > 11 && "…", trace.shifted.slice(Math.max(0, step - 11), step + 1).map(({ text }) => chip(text))]);
  return card("next", soFar, note("likeliest"), grid("auto 1fr auto", rows));
}

function beams(step) {
  const candidates = trace.beams[step] ?? [], isLast = step === trace.beams.length - 1;
  // Long beams differ only near their ends.
  const shared = range(step).findLast((count) => candidates.every(({ tokens }) => range(count).every((index) => tokens[index] === candidates[0].tokens[index])));
  const first = step > 12 ? Math.max(0, shared - 2) : 0;
  const rows = candidates.map(({ tokens, score, fate }) => {
    if (isLast && fate === "kept") fate = "unfinished";
    const dim = fate === "kept" || fate === "finished" ? "" : ".dim";
    return [
      make(`div.beam${dim}`, [first ? "…" : "", tokens.slice(first, -1).join(""), make("b", tokens.at(-1))], { dir: "auto" }),
      make(`div.figure${dim}`, score.toFixed(2)),
      make(`div.fate.${fate}${dim}`, say(fate)),
    ];
  });
  return card("beams", grid("minmax(0, 1fr) auto auto", rows), candidates.some(({ fate }) => fate === "ends_too_low") && note("ends_too_low_note"));
}

function outcome() {
  const { finished, reason, figures } = trace.outcome;
  const rows = finished.map(({ tokens, logprob, penalty, score, is_used }) =>
    [`${is_used ? "✓ " : ""}${tokens.join("")}`, `${tokens.length}`, logprob.toFixed(3), penalty.toFixed(3), score.toFixed(3)]);
  const rounded = Object.entries(figures).map(([name, value]) => [name, name === "length" ? value : value.toFixed(3)]);
  return card("outcome",
    make("div.ranking", table([say("finished"), say("length"), say("logprob"), `÷ ${say("penalty")}`, `= ${say("score")}`], rows)),
    !finished[0].is_used && make("p", say("passed_over")),
    make("p.stop", say(reason, Object.fromEntries(rounded))));
}

function disagreements(show) {
  const rows = trace.choices.flatMap(({ candidates, rank }, step) =>
    rank === 1 ? [] : [
      make("div.label", make("button.chip.doubt", visible(trace.produced[step].text), { onclick: () => show(step) })),
      make("div", [say("prefers", { rank }), " ", chip(candidates[0][0]), " ", percent(candidates[0][1])]),
    ]);
  return card("disagreements", rows.length ? grid("auto 1fr", rows) : make("p", say("agrees")));
}
