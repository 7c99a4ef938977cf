// The numbers that packing.py has packed, and those that follow from them.

const packed = Uint8Array.from(atob(document.getElementById("packed").textContent), (byte) => byte.charCodeAt(0));
const unpacked = new Blob([packed]).stream().pipeThrough(new DecompressionStream("gzip"));
const bytes = new Uint8Array(await new Response(unpacked).arrayBuffer());
const planes = bytes.subarray(bytes.indexOf(0) + 1), planeLength = planes.length / 4;
const range = (count) => Array.from({ length: count }, (_, index) => index);

function unpack(start, [length, ...inner], unit) {
  const stride = inner.reduce((product, size) => product * size, 1);
  return range(length).map((index) => {
    const at = start + index * stride;
    if (inner.length) return unpack(at, inner, unit);
    const code = planes[at] | (planes[at + planeLength] << 8) | (planes[at + 2 * planeLength] << 16) | (planes[at + 3 * planeLength] << 24);
    return (code & 1 ? -(code >>> 1) : code >>> 1) / unit;
  });
}

const { trace, words } = JSON.parse(new TextDecoder().decode(bytes.subarray(0, bytes.indexOf(0))), (_, value) =>
  value?.packed_at === undefined ? value : unpack(value.packed_at, value.shape, 10 ** value.decimals));
const { config } = trace;
const headWidth = config.d_model / config.num_heads;

// For each kind of attention: where it is, which tokens name its rows, and which are looked at. A row of cross-attention
// is named by the token that it writes, because that is what it looks for in the source.
const ATTENTIONS = {
  encoder: { stack: "encoder", sublayer: "self_attention", queries: "source", keys: "source", name: "SelfAttention" },
  decoder: { stack: "decoder", sublayer: "self_attention", queries: "shifted", keys: "shifted", name: "SelfAttention" },
  cross: { stack: "decoder", sublayer: "cross_attention", queries: "produced", keys: "source", name: "CrossAttention" },
};

const total = (values) => values.reduce((sum, value) => sum + value, 0);
const NORM_EPSILON = 1e-5;

function layerNorm(input, scale, bias) {
  const mean = total(input) / input.length, variance = total(input.map((x) => (x - mean) ** 2)) / input.length;
  const deviation = Math.sqrt(variance + NORM_EPSILON), standard = input.map((x) => (x - mean) / deviation);
  return { input, mean, variance, deviation, standard, scale, bias, output: standard.map((x, index) => x * scale[index] + bias[index]) };
}

/** One token's vectors around a sublayer. Each sublayer's input is what the one before it has left. */
function residualOf(stack, sublayer, token) {
  let input = trace.layers[stack].input[token];
  for (const current of trace.layers[stack].layers.flatMap(Object.values)) {
    const sum = current.sum[token], norm = layerNorm(config.norm === "pre" ? input : sum, current.norm_scale, current.norm_bias);
    if (current === sublayer) return { input, sum, norm, update: sum.map((x, index) => x - input[index]) };
    input = config.norm === "pre" ? sum : norm.output;
  }
}

/** Equation 1 for one head and one token, with every term on the way. */
function attentionOf(kind, sublayer, head, token) {
  const query = sublayer.queries[head][token], keys = sublayer.keys[head], values = sublayer.values[head];
  const scores = keys.map((key) => total(key.map((x, index) => x * query[index])) / Math.sqrt(headWidth));
  const masked = scores.map((score, key) => (kind === "decoder" && key > token ? -Infinity : score));
  const highest = Math.max(...masked), powers = masked.map((score) => Math.exp(score - highest));
  const softmax = powers.map((power) => power / total(powers));
  // A variant may get its weights in another way.
  const weights = trace.variant === null ? softmax : sublayer.weights[head][token];
  const mixed = query.map((_, index) => total(values.map((value, key) => weights[key] * value[index])));
  return { query, keys, values, scores, masked, highest, powers, softmax, weights, mixed };
}
