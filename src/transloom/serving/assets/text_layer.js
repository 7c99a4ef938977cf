// A short twin of translation/, for one direction. Its patterns and its word lists come from site_rules.py.

const MARK = "\ufdd0";  // stands for something that the model does not get as text
const hasLetters = (text) => /\p{L}/u.test(text);
const capitalised = (word) => word.charAt(0).toUpperCase() + word.slice(1).toLowerCase();
const NUMBER = /\p{Sc}?\d+(?:[.,:\/]\d+)*%?/gu, WORD = /\p{LC}[\p{LC}\p{M}]*/gu, FINAL_STOP = /\s*\p{Sentence_Terminal}*$/u;

class TextLayer {
  constructor(rules, direction, tokenizer, search) {
    Object.assign(this, { rules, direction, tokenizer, search });
    const compile = (patterns) => Object.entries(patterns).map(([name, [source, flags]]) => [name, new RegExp(source, `v${flags}`)]);
    this.patterns = Object.fromEntries([...compile(rules.patterns), ...compile(direction.patterns)]);
    this.words = new Set(direction.words);
    this.abbreviations = new Set(direction.abbreviations);
  }

  matchAt(name, text, index) {
    this.patterns[name].lastIndex = index;
    return this.patterns[name].exec(text);
  }

  /** The spaces and the sentences of a text, by turns. A line break or a tab ends a sentence. */
  cut(text) {
    const pieces = [""];
    for (const line of text.split(/(?<=[\n\t])/)) {
      let start = 0;
      for (const end of this.sentenceEnds(line)) {
        const [, before, sentence, after] = /^(\s*)(.*?)(\s*)$/s.exec(line.slice(start, end));
        pieces[pieces.length - 1] += before;
        if (sentence) pieces.push(sentence, after);
        start = end;
      }
    }
    return pieces;
  }

  sentenceEnds(line) {
    const masked = line.replace(this.patterns.span, (span) => MARK.repeat(span.length));
    const afterListMark = this.matchAt("list_mark", masked, 0)?.[0].length ?? 0;
    const ends = [...masked.matchAll(this.patterns.end)].filter(({ index }) => {
      if (index < afterListMark) return false;
      if (this.matchAt("sure_end", masked, index)) return true;
      const word = masked[index] === "." && /[\p{L}.]*$/u.exec(masked.slice(Math.max(0, index - 30), index))[0];
      return !this.matchAt("no_end", masked, index) && !(word && (this.abbreviations.has(word.toLowerCase()) || /^(\p{L}\.)+\p{L}$/u.test(word)));
    });
    return [...ends.map((match) => match.index + match[0].length), line.length];
  }

  async translate(sentence) {
    const before = this.matchAt("list_mark", sentence, 0)?.[0] ?? "", spans = [], emoji = [];
    let text = sentence.slice(before.length).normalize("NFC").replace(this.patterns.span, (span) => spans.push(span) && MARK);
    text = text.replace(this.patterns.emoji, (run) => emoji.push(run) && " ").replace(/\s+/g, " ").replace(/ (?=[.,!?]$)/, "").trim();
    if (!hasLetters(text)) return { text: sentence, score: null, warnings: [], read: [] };

    const inCapitals = text === text.toUpperCase() && text.match(WORD)?.some((word) => word.length > 1 && !this.words.has(word));
    const result = await this.translateWithin(this.truecase(text, inCapitals), spans.map((text) => ({ text })), inCapitals);
    return { ...result, text: before + [result.text, ...emoji].join(" ") };
  }

  /** Gives each word the case in which the model knows it. */
  truecase(text, inCapitals) {
    const isNeedless = (word) => /^\p{Lu}/u.test(word) && !this.words.has(word) && this.words.has(word.toLowerCase());
    const later = text.match(WORD)?.slice(1) ?? [], inLowerCase = later.filter((word) => word === word.toLowerCase());
    const isTitle = !inLowerCase.some((word) => word.length > 4) && later.filter(isNeedless).length > inLowerCase.length;
    if (this.direction.is_lower_case) return text.toLowerCase();
    if (inCapitals || isTitle) {
      text = text.replace(WORD, (word) => [word, capitalised(word)].find((form) => this.words.has(form) && !this.words.has(word.toLowerCase()))
        ?? (word === "I" ? word : word.toLowerCase()));
    }
    const startsSentence = inCapitals || isTitle || (text === text.toLowerCase() && text.split(" ").length > 2);
    return startsSentence ? text.charAt(0).toUpperCase() + text.slice(1) : text;
  }

  /** Translates a text with a mark for each span. One that is far longer than those in training goes in two halves. */
  async translateWithin(text, spans, inCapitals) {
    if (this.encode(text).length <= this.rules.max_reliable_tokens || text.length < 2) return this.translateWhole(text, spans, inCapitals);
    const nearMiddle = (pattern) => [...text.matchAll(pattern)].map((match) => match.index + match[0].length)
      .filter((offset) => Math.abs(offset / text.length - 0.5) < 0.35).sort((one, other) => Math.abs(one - text.length / 2) - Math.abs(other - text.length / 2))[0];
    const cut = nearMiddle(/[,;:] |[，；]/g) ?? nearMiddle(/ /g) ?? nearMiddle(/./gu) ?? 1, count = text.slice(0, cut).split(MARK).length - 1;
    const first = await this.translateWithin(text.slice(0, cut).trim(), spans.slice(0, count), inCapitals);
    const second = await this.translateWithin(text.slice(cut), spans.slice(count), inCapitals);
    const warnings = new Set(["A sentence far longer than those in training was translated in parts.", ...first.warnings, ...second.warnings]);
    return { text: `${first.text} ${second.text}`, score: Math.min(first.score, second.score), warnings: [...warnings], read: first.read };
  }

  /** Numbers and names go in as text. Those that the model loses go in again, masked. */
  async translateWhole(text, spans, inCapitals) {
    const read = this.encode(text);
    let { ids, score } = await this.search(read);
    const lost = this.factsOf(text).filter((fact) => !this.has(this.tokenizer.decode(ids), fact));
    if (lost.length) {
      spans = [...spans];
      for (const { index, 0: fact } of lost.reverse()) {
        spans.splice(text.slice(0, index).split(MARK).length - 1, 0, { text: this.inTargetNotation(fact), isFact: true });
        text = text.slice(0, index) + MARK + text.slice(index + fact.length);
      }
      ({ ids, score } = await this.search(this.encode(text)));
    }
    const { translation, placed } = this.decode(ids, spans), missing = spans.filter((span) => !placed.includes(span));
    let result = translation.replace(FINAL_STOP, (stop) => ` ${MARK}`.repeat(missing.length) + (/[\p{Terminal_Punctuation}…]["'\p{Pf}\p{Pe}]*$/u.test(text) || !/^\s*[.。]$/.test(stop) ? stop : ""));
    if (inCapitals) result = result.toLocaleUpperCase();
    const inOrder = [...placed, ...missing], warnings = missing.map((span) => `Repaired: check the place of '${span.text}'.`);
    if (ids.at(-1) !== this.rules.end_id) warnings.push("The translation reached its length limit, and is cut off.");
    result = result.replaceAll(MARK, (_, index) => {
      const span = inOrder.shift(), isTag = span.text.startsWith("<"), isWordAt = (offset) => !isTag && /[\p{LC}\d\ufdd0]/u.test(result[offset] ?? "");
      return (isWordAt(index - 1) ? " " : "") + (inCapitals && span.isFact ? span.text.toUpperCase() : span.text) + (isWordAt(index + 1) && result[index + 1] !== MARK ? " " : "");
    });
    return { text: result.replace(/ +/g, " ").trim(), score, warnings, read };
  }

  /** The numbers of a text, and the capitalised words that the model has hardly seen. */
  factsOf(text) {
    const isName = ({ 0: word, index }) =>
      /^\p{Lu}\p{Ll}/u.test(word) && !this.words.has(word) && !this.words.has(word.toLowerCase())
      && word.length <= this.rules.max_letters_per_token * this.tokenizer.encode(` ${word}`).length
      && !(index === 0 && this.matchAt("ordinary_word", text, 0));
    const names = this.direction.copies_names ? [...text.matchAll(WORD)].filter(isName) : [];
    return [...text.matchAll(NUMBER), ...names].sort((one, other) => one.index - other.index);
  }

  has(translation, [fact]) {
    if (!/\d/.test(fact)) return translation.includes(fact);
    const [, separator] = this.direction.separators, inTarget = this.inTargetNotation(fact).match(/\d.*\d|\d/)[0];
    return (translation.match(/\d+(?:[.,:\/]\d+)*/g) ?? []).some((number) => number === inTarget || number === inTarget.replaceAll(separator.group, ""));
  }

  /** 4,817.5 in English is 4.817,5 in German. A date or a version stays as it is. */
  inTargetNotation(fact) {
    const [source, target] = this.direction.separators, [group, decimal] = [source.group, source.decimal].map((sign) => `[${sign}]`);
    if (!new RegExp(`^\\D*(\\d{1,3}(${group}\\d{3})+|\\d+)(${decimal}\\d+)?\\D*$`).test(fact)) return fact;
    return fact.replace(/[.,]/g, (sign) => (sign === source.group ? target.group : target.decimal));
  }

  /** A model without placeholders gets X1, X2 and so on in their place, which it mostly copies. */
  encode(text) {
    const placeholders = this.rules.placeholder_ids;
    let count = 0;
    if (!placeholders.length) text = text.replaceAll(MARK, () => `X${++count}`);
    const ids = text.split(MARK).flatMap((stretch, index) => [...(index ? [placeholders[(index - 1) % placeholders.length]] : []), ...this.tokenizer.encode(stretch)]);
    return [...this.direction.tag, ...ids, this.rules.end_id];
  }

  /** Returns a translation with a mark for each span that the model has placed, and those spans in order. */
  decode(ids, spans) {
    const placeholders = this.rules.placeholder_ids, placed = [];
    const place = (span) => (span && !placed.includes(span) && placed.push(span) ? MARK : "");
    let translation = "", start = 0;
    [...ids, null].forEach((id, index) => {
      if (id !== null && !placeholders.includes(id)) return;
      translation += this.tokenizer.decode(ids.slice(start, index)).replaceAll(MARK, "") + place(spans[placeholders.indexOf(id)]);
      start = index + 1;
    });
    if (!placeholders.length && spans.length) translation = translation.replace(/X(\d+)/g, (_, number) => place(spans[number - 1]));
    return { translation: translation.trim(), placed };
  }
}
