// The calls to the server. Each rejects with a Failure, whose message is meant for the person at the page.

const GIVE_UP_SECONDS = 60;

async function call(route, body, signal) {
  const isJson = body && !(body instanceof FormData);
  const options = {
    method: body ? "POST" : "GET",
    headers: isJson ? { "Content-Type": "application/json" } : {},
    body: isJson ? JSON.stringify(body) : body,
    // A document may take as long as it likes.
    signal: body && !isJson ? signal : AbortSignal.any([AbortSignal.timeout(1000 * GIVE_UP_SECONDS), signal].filter(Boolean)),
  };
  let response, text;
  try {
    response = await fetch(route, options);
    text = await response.text();
  } catch {
    throw new Failure("The server does not answer.", "unreachable");
  }
  if (response.ok) return text;
  throw failureOf(response.status, text.startsWith("{") ? JSON.parse(text).error : "");
}

function failureOf(status, error) {
  if (/missing api_key/.test(error)) return new Failure("This server needs an API key.", "key");
  if (/Invalid API key/.test(error)) return new Failure("That is not this server's API key.", "key");
  if (status === 429) return new Failure("The server is busy.", "unreachable");
  if (status > 500 || !error) return new Failure("The server does not answer.", "unreachable");
  if (/tokens for a page/.test(error)) return new Failure("This sentence is too long to explain. Try one of 40 words or fewer.", "refused");
  if (/exceeds text limit/.test(error)) return new Failure("That is too much text. Divide it into smaller parts.", "refused");
  const message = error.replace("Invalid request: ", "").replace("the parameter column", "the field below");
  return new Failure(message.replace(/Name its encoding.*/, "Save it as UTF-8, and try again."), "refused");
}

const callForJson = async (route, body, signal) => JSON.parse(await call(route, body, signal));

// `job` has the source, the target and the api_key.
const engine = {
  mayBeAway: true,

  async describe() {
    const [settings, languages] = await Promise.all([callForJson("frontend/settings"), callForJson("languages")]);
    return { ...settings, languages };
  },

  /** The spaces and the sentences of a text, by turns. */
  cut: (job, text, signal) => callForJson("sentences", { ...job, q: text }, signal),

  async translate(job, sentences, signal) {
    const { translatedText, scores, warnings } = await callForJson("translate", { ...job, q: sentences, scores: true }, signal);
    return translatedText.map((text, index) => ({ text, score: scores[index], warnings: warnings?.[index] ?? [] }));
  },

  alternatives: async (job, sentence, signal) =>
    (await callForJson("translate", { ...job, q: sentence, alternatives: 3 }, signal)).alternatives,

  explain: (job, sentence, lang) => call("explain", { ...job, q: sentence, lang }),

  /** The address of a document's translation. */
  async translateFile(job, file, column, signal) {
    const form = new FormData();
    Object.entries({ ...job, file, column }).forEach(([name, value]) => form.append(name, value));
    const { pathname } = new URL((await callForJson("translate_file", form, signal)).translatedFileUrl);
    return pathname.slice(pathname.lastIndexOf("download_file/"));  // relative, since a proxy may give the page another address
  },
};
