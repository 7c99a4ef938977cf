// The whole arithmetic of a score, a softmax, a weighted sum, a residual sum and a norm, from data.js's terms.

const exact = (value) => fixed(value, 4);
const line = (key, values) => make("p.sum", say(key, values));

function scoreArithmetic({ query, keys, scores }, key) {
  const products = query.map((x, index) => x * keys[key][index]);
  return [
    line("score_sum", { sum: exact(total(products)), root: exact(Math.sqrt(headWidth)), score: fixed(scores[key], 2) }),
    table([say("place"), "Q", "K", "Q × K"], products.map((product, index) => [index, fixed(query[index]), fixed(keys[key][index]), exact(product)])),
  ];
}

function softmaxArithmetic({ masked, highest, powers, softmax }, labels) {
  return [
    line("softmax_sum", { highest: exact(highest), sum: exact(total(powers)) }),
    table([say("token"), say("score"), `− ${say("highest")}`, "exp", `÷ ${say("sum")}`],
      labels.map((label, key) => [label, exact(masked[key]), exact(masked[key] - highest), exact(powers[key]), fixed(softmax[key], 3)])),
  ];
}

function mixedArithmetic({ weights, values, mixed }, labels) {
  const terms = make("div"), menu = make("select", mixed.map((value, index) => new Option(`${index}: ${fixed(value)}`)));
  menu.onchange = () => {
    const place = menu.selectedIndex;
    terms.replaceChildren(
      line("mixed_sum", { place, sum: fixed(mixed[place]) }),
      table([say("token"), say("weight"), "V", `${say("weight")} × V`],
        labels.map((label, key) => [label, exact(weights[key]), fixed(values[key][place]), exact(weights[key] * values[key][place])])),
    );
  };
  menu.onchange();
  return [make("label", [say("place"), " ", menu]), terms];
}

const residualArithmetic = ({ input, update, sum }) =>
  table([say("place"), say("input"), `+ ${say("update")}`, "="], sum.map((value, index) => [index, fixed(input[index]), fixed(update[index]), fixed(value)]));

function normArithmetic({ input, mean, variance, deviation, standard, scale, bias, output }) {
  return [
    line("norm_sum", {
      sum: exact(total(input)), mean: exact(mean), squares: exact(variance * input.length), variance: exact(variance), deviation: exact(deviation),
    }),
    table([say("place"), "x", "(x − μ)²", "(x − μ) / σ", `× ${say("scale")}`, `+ ${say("bias")}`, "="],
      input.map((x, index) => [index, fixed(x), exact((x - mean) ** 2), exact(standard[index]), fixed(scale[index], 3), fixed(bias[index], 3), fixed(output[index])])),
  ];
}
