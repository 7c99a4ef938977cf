// The worker of a static site. It loads the graphs, and searches greedily.

let ort, encoder, decoder, rules, tokenizer;

/** Returns the bytes of some files. A host may answer a missing one with a page of its own, so each must have its size. */
async function download(files, base) {
  const size = files.reduce((sum, file) => sum + file.size, 0);
  let loaded = 0;
  return Promise.all(files.map(async (file) => {
    for (const cache of ["default", "reload"]) {  // the second try passes by a wrong copy in the browser's cache
      const reader = (await fetch(new URL(file.address, base), { cache })).body.getReader(), chunks = [];
      for (let read; !(read = await reader.read()).done; ) {
        chunks.push(read.value);
        postMessage({ progress: [Math.min((loaded += read.value.length), size), size] });
      }
      const bytes = await new Blob(chunks).arrayBuffer();
      if (bytes.byteLength === file.size) return new Uint8Array(bytes);
    }
    throw new Error(`The site's file ${file.address.split("?")[0]} is missing or damaged.`);
  }));
}

const integers = (values) => new ort.Tensor("int64", BigInt64Array.from(values, BigInt), [1, values.length]);

/** Returns the tokens that the model writes for a source, and their mean log-probability. */
async function search(source) {
  const mask = integers(source.map(() => 1));
  const { last_hidden_state } = await encoder.run({ input_ids: integers(source), attention_mask: mask });
  const inputs = { encoder_hidden_states: last_hidden_state, encoder_attention_mask: mask };
  const cacheNames = decoder.inputNames.filter((name) => name.startsWith("past_key_values"));
  cacheNames.forEach((name) => (inputs[name] = new ort.Tensor("float32", [], [1, rules.heads, 0, rules.head_width])));
  const hasPlaceholders = source.some((id) => rules.placeholder_ids.includes(id));
  const banned = rules.banned_ids.filter((id) => !(hasPlaceholders && rules.placeholder_ids.includes(id)));
  const limit = Math.floor(rules.max_length_ratio * source.length) + rules.length_slack, ids = [];
  let logprob = 0;
  while (ids.length < limit && ids.at(-1) !== rules.end_id) {
    inputs.input_ids = integers([ids.at(-1) ?? rules.start_id]);
    inputs.use_cache_branch = new ort.Tensor("bool", [ids.length > 0], [1]);
    const outputs = await decoder.run(inputs), logits = outputs.logits.data;
    cacheNames.forEach((name) => (inputs[name] = outputs[name.replace("past_key_values", "present")]));

    const highest = logits.reduce((most, logit) => Math.max(most, logit));
    const logSum = highest + Math.log(logits.reduce((sum, logit) => sum + Math.exp(logit - highest), 0));
    // A translation may not be empty, so it cannot end at its first token.
    for (const id of ids.length ? banned : [...banned, rules.end_id]) logits[id] = -Infinity;
    const best = logits.reduce((best, logit, id) => (logit > logits[best] ? id : best), 0);
    logprob += logits[best] - logSum;
    ids.push(best);
  }
  return { ids, score: logprob / ids.length };
}

const layers = new Map();
function layerFor({ source, target }) {
  const name = `${source} ${target}`;
  if (!layers.has(name)) layers.set(name, new TextLayer(rules, rules.directions[name], tokenizer, search));
  return layers.get(name);
}

const methods = {
  async load(givenRules, base) {
    rules = givenRules;
    const { files } = rules;
    // The runtime's script is among them only so that the message names it, if it is missing.
    const [wasm, encoderBytes, decoderBytes, tokenizerBytes] = await download([files.wasm, files.encoder, files.decoder, files.tokenizer, files.runtime], base);
    ort = await import(new URL(files.runtime.address, base));
    Object.assign(ort.env.wasm, { wasmBinary: wasm, numThreads: 1 });  // more threads would need special headers
    encoder = await ort.InferenceSession.create(encoderBytes);
    decoder = await ort.InferenceSession.create(decoderBytes);
    tokenizer = new Tokenizer(JSON.parse(new TextDecoder().decode(tokenizerBytes)).model, rules);
  },
  cut: (job, text) => layerFor(job).cut(text),
  translate: (job, sentence) => layerFor(job).translate(sentence),
};

let queue = Promise.resolve();  // the runtime takes one call at a time
onmessage = ({ data: { id, method, values } }) => {
  queue = queue.then(() => methods[method](...values)).then(
    (result) => postMessage({ id, result }),
    (error) => postMessage({ id, error: error.message ?? `The model has failed: ${error}` }),
  );
};
