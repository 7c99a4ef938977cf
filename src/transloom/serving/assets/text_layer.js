// A short twin of translation/, for one direction. Its patterns and its word lists come from site_rules.py.

const MARK = "\ufdd0";  // stands for something that the model does not get as text
const hasLetters = (text) => /\p{L}/u.test(text);
const marksIn = (text) => text.split(MARK).length - 1;
const capitalised = (word) => word.charAt(0).toUpperCase() + word.slice(1).toLowerCase();
const WORD = /\p{LC}[\p{LC}\p{M}]*/gu, FINAL_STOP = /\s*\p{Sentence_Terminal}*$/u;
const ENDS_IN_STOP = /[\p{Terminal_Punctuation}…]["'\p{Pf}\p{Pe}]*$/u;
// 17, -5, $4,817.50, 12:30, 20%, MP3 and 3D
const NUMBER = /(?:(?<!\p{LC})\p{LC}{1,20}|(?<![\p{L}\d)])[-−])?\p{Sc}?\d+(?:[.,:\/]\d+)*(?:%|\p{Lu}\p{LC}{0,20})?/gu;
const DIGITS = /(?:(?<![\p{L}\d)])[-−])?\d+(?:[.,:\/]\d+)*/gu;
const OPENS_MARKUP = /^(<[^\/].*(?<!\/)>|!?\[)$/s, CLOSES_MARKUP = /^(<\/|\])/;
const LONGEST_MINOR_WORD = 4;  // a title leaves words such as "with" in lower case
const MIN_SENTENCE_WORDS = 3;

/** A span is { text, isFact }, and a masked sentence is a text with a mark for each of its spans. */
class TextLayer {
  constructor(rules, direction, tokenizer, search) {
    Object.assign(this, { rules, direction, tokenizer, search });
    const patterns = Object.entries({ ...rules.patterns, ...direction.patterns });
    this.patterns = Object.fromEntries(patterns.map(([name, [source, flags]]) => [name, new RegExp(source, `v${flags}`)]));
    this.replacements = direction.replacements.map(([source, replacement]) => [new RegExp(source, "gv"), replacement]);
    this.words = new Set(direction.words);
    this.abbreviations = new Set(direction.abbreviations);
    this.translatedNames = new Set(direction.translated_names);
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
      if (this.matchAt("no_end", masked, index)) return false;
      return masked[index] !== "." || !this.endsInAbbreviation(masked.slice(Math.max(0, index - 30), index));
    });
    return [...ends.map((match) => match.index + match[0].length), line.length];
  }

  endsInAbbreviation(text) {
    const [word] = /[\p{L}.]*$/u.exec(text);
    const isInitials = /^(\p{L}\.)+\p{L}$/u.test(word);
    return isInitials || this.abbreviations.has(word.toLowerCase());
  }

  /** Returns { text, score, warnings, read }. `read` has the ids that the model got first, which tests hold to Python's. */
  async translate(sentence) {
    const listMarks = this.matchAt("list_mark", sentence, 0)?.[0] ?? "";
    let text = sentence.slice(listMarks.length);
    const spans = (text.match(this.patterns.span) ?? []).map((span) => ({ text: span }));
    text = text.replace(this.patterns.span, MARK);
    const emoji = text.match(this.patterns.emoji) ?? [];
    text = this.normalise(text.replace(this.patterns.emoji, " "));
    if (!hasLetters(text)) return { text: sentence, score: null, warnings: [], read: [] };

    const inCapitals = text === text.toUpperCase() && text.match(WORD)?.some((word) => word.length > 1 && !this.words.has(word));
    const result = await this.translateWithin(this.truecase(text, inCapitals), spans, inCapitals);
    return { ...result, text: listMarks + [result.text, ...emoji].join(" ") };
  }

  /** Spells a text with the model's own characters, and closes the gap that an emoji has left before a final stop. */
  normalise(text) {
    for (const [pattern, replacement] of this.replacements) text = text.replace(pattern, replacement);
    const characters = [...text.normalize("NFC")].map((character) => this.direction.respellings[character] ?? character);
    return characters.join("").replace(/ (?=[.,!?]$)/, "").trim();
  }

  /** Gives each word the case in which the model knows it. */
  truecase(text, inCapitals) {
    if (this.direction.is_lower_case) return text.toLowerCase();
    const hasWrongCase = inCapitals || this.isTitle(text);
    if (hasWrongCase) text = text.replace(WORD, (word) => this.usualForm(word));
    const isSentenceInLowerCase = text === text.toLowerCase() && text.split(" ").length >= MIN_SENTENCE_WORDS;
    return hasWrongCase || isSentenceInLowerCase ? text.charAt(0).toUpperCase() + text.slice(1) : text;
  }

  /** A title has more words with a needless capital than words in lower case, and those are all short. */
  isTitle(text) {
    const words = text.match(WORD)?.slice(1) ?? [];
    const inLowerCase = words.filter((word) => word === word.toLowerCase());
    const needless = words.filter((word) => /^\p{Lu}/u.test(word) && !this.words.has(word) && this.words.has(word.toLowerCase()));
    return needless.length > inLowerCase.length && inLowerCase.every((word) => word.length <= LONGEST_MINOR_WORD);
  }

  usualForm(word) {
    if (word === "I") return word;
    if (this.words.has(word.toLowerCase())) return word.toLowerCase();
    return [word, capitalised(word)].find((form) => this.words.has(form)) ?? word.toLowerCase();
  }

  /** Translates a masked sentence. One that is far longer than those in training goes in two halves. */
  async translateWithin(text, spans, inCapitals) {
    if (this.encode(text).length <= this.rules.max_reliable_tokens || text.length < 2) return this.translateWhole(text, spans, inCapitals);
    const cut = endNearMiddle(text, /[,;:] |[，；]/g) ?? endNearMiddle(text, / /g) ?? endNearMiddle(text, /./gu) ?? 1;
    const count = marksIn(text.slice(0, cut));
    const first = await this.translateWithin(text.slice(0, cut).trim(), spans.slice(0, count), inCapitals);
    const second = await this.translateWithin(text.slice(cut), spans.slice(count), inCapitals);
    const warnings = new Set(["A sentence far longer than those in training was translated in parts.", ...first.warnings, ...second.warnings]);
    return { text: `${first.text} ${second.text}`, score: Math.min(first.score, second.score), warnings: [...warnings], read: first.read };
  }

  /** Numbers and names go in as text. Those that the model loses are masked, until it loses none of the rest. */
  async translateWhole(text, spans, inCapitals) {
    const read = this.encode(withSpacesBehindTags(text, spans));
    let unmasked = this.factsOf(text);
    spans = [...spans];
    for (;;) {
      const { ids, score } = await this.search(this.encode(withSpacesBehindTags(text, spans)));
      const { translation, placed } = this.decode(ids, spans);
      const lost = this.lostIn(translation, unmasked);
      if (!lost.length) {
        const result = restore(text, spans, translation, placed, inCapitals);
        if (ids.at(-1) !== this.rules.end_id) result.warnings.push("The translation reached its length limit, and is cut off.");
        return { ...result, score, read };
      }
      unmasked = unmasked.filter((fact) => !lost.includes(fact));
      for (const fact of lost.reverse()) {  // from the right, so that the offsets of the others stay true
        spans.splice(marksIn(text.slice(0, fact.start)), 0, { text: this.inTargetNotation(fact.text), isFact: true });
        text = text.slice(0, fact.start) + MARK + text.slice(fact.start + fact.text.length);
        for (const later of unmasked.filter(({ start }) => start > fact.start)) later.start -= fact.text.length - 1;
      }
    }
  }

  /** Returns the numbers of a text, and its symbols and names that the model has hardly seen, in order, each as { text, start }. */
  factsOf(text) {
    const find = (pattern) => [...text.matchAll(pattern)].map((match) => ({ text: match[0], start: match.index }));
    const isUnread = (symbol) => [...symbol.text].some((character) => !this.direction.characters.includes(character));
    const found = [...find(NUMBER), ...find(this.patterns.symbol).filter(isUnread)];
    if (this.direction.finds_names) {
      const isKnown = (name) => name.text.split(/\.|(?<=[a-z])(?=[A-Z])/).every((part) => this.words.has(part.toLowerCase()));
      found.push(...find(this.patterns.code_name).filter((name) => !isKnown(name)));
      if (this.direction.trusts_capitals) found.push(...find(WORD).filter((word) => this.isName(word, text)));
    }
    const overlap = (one, other) => one.start < other.start + other.text.length && other.start < one.start + one.text.length;
    const facts = [];
    for (const fact of found) if (!facts.some((earlier) => overlap(earlier, fact))) facts.push(fact);
    return facts.sort((one, other) => one.start - other.start);
  }

  isName({ text: word, start }, sentence) {
    const inLowerCase = word.toLowerCase();
    if (!/^(?=\p{Lu})\p{Script=Latin}{2}/u.test(word) || this.words.has(word) || this.words.has(inLowerCase)) return false;
    if (this.translatedNames.has(inLowerCase) || this.matchAt("adjective", sentence, start)) return false;
    if (hasLetters(sentence.slice(0, start))) return true;
    // Every first word has a capital. A foreign name falls into short tokens, and a rare word of the language into long ones.
    const hasShortTokens = word.length <= this.rules.max_letters_per_token * this.tokenizer.encode(` ${inLowerCase}`).length;
    return hasShortTokens && !this.matchAt("ordinary_word", sentence, start);
  }

  /** Returns the facts that a translation lacks. Each of its numbers can stand for only one of the source's. */
  lostIn(translation, facts) {
    const unused = [...translation.match(DIGITS) ?? [], ...translation.toLowerCase().match(/\p{LC}+|\p{Lo}/gu) ?? []];
    const [, { group }] = this.direction.separators;
    return facts.filter(({ text }) => {
      if (hasLetters(text)) return !new RegExp(`(?<!\\p{LC})${text.replaceAll(/[.$]/g, "\\$&")}s?(?!\\p{LC})`, "u").test(translation);
      const signs = text.match(/[\p{S}\p{No}%]/gu) ?? [];
      if (!signs.every((sign) => translation.includes(sign))) return true;
      if (!/\d/.test(text)) return false;
      const [digits] = this.inTargetNotation(text).replace(/\p{Sc}/u, "").match(DIGITS);
      const forms = [digits, digits.replaceAll(group, ""), ...this.direction.number_words[digits] ?? []];
      const index = unused.findIndex((written) => forms.includes(written));
      if (index >= 0) unused.splice(index, 1);
      return index < 0;
    });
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
    const place = (span) => {
      if (!span || placed.includes(span)) return "";  // the model has made it up, or repeated it
      placed.push(span);
      return MARK;
    };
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

/** Moves the space before an opening tag behind it, so that the next word keeps its usual token, which starts with one. */
function withSpacesBehindTags(text, spans) {
  const stretches = text.split(MARK);
  spans.forEach((span, index) => {
    if (OPENS_MARKUP.test(span.text) && stretches[index].endsWith(" ") && !stretches[index + 1].startsWith(" ")) {
      stretches[index] = stretches[index].slice(0, -1);
      stretches[index + 1] = ` ${stretches[index + 1]}`;
    }
  });
  return stretches.join(MARK);
}

/** Returns the end of the pattern's match that is nearest to the middle of a text, unless all lie near its edges. */
function endNearMiddle(text, pattern) {
  const distance = (offset) => Math.abs(offset / text.length - 0.5);
  const ends = [...text.matchAll(pattern)].map((match) => match.index + match[0].length);
  return ends.filter((end) => distance(end) < 0.35).sort((one, other) => distance(one) - distance(other))[0];
}

/** Returns a masked translation as text that holds each of the source's spans once, with a warning for each repair. */
function restore(source, spans, translation, placed, inCapitals) {
  const missing = spans.filter((span) => !placed.includes(span));
  const [stop] = FINAL_STOP.exec(translation);
  const isStopAdded = !ENDS_IN_STOP.test(source) && /^\s*[.。]$/.test(stop);
  let text = translation.slice(0, translation.length - stop.length) + ` ${MARK}`.repeat(missing.length) + (isStopAdded ? "" : stop);
  if (inCapitals) text = text.toLocaleUpperCase();

  // Tags and the brackets of links take their places in the source's order, so that they stay properly nested.
  const isMarkup = (span) => OPENS_MARKUP.test(span.text) || CLOSES_MARKUP.test(span.text);
  const asWritten = [...placed, ...missing], markup = spans.filter(isMarkup);
  const inOrder = asWritten.map((span) => (isMarkup(span) ? markup.shift() : span));
  const repaired = spans.filter((span) => missing.includes(span) || inOrder.indexOf(span) !== asWritten.indexOf(span));

  const inSource = source.split(MARK);
  const stretches = text.replace(/ +/g, " ").replace(/ (?=[.,](?: |$))/g, "").split(MARK);
  text = stretches[0];
  inOrder.forEach((span, index) => {
    let after = stretches[index + 1];
    // A span must not run into a word, but a tag may where it did in the source, and then hugs the words that it wraps.
    const place = spans.indexOf(span), isTag = span.text.startsWith("<") || isMarkup(span);
    const joinsBefore = isTag && !inSource[place]?.endsWith(" "), joinsAfter = isTag && !inSource[place + 1]?.startsWith(" ");
    if (joinsBefore && CLOSES_MARKUP.test(span.text)) text = text.trimEnd();
    if (joinsAfter && OPENS_MARKUP.test(span.text)) after = after.trimStart();
    if (!joinsBefore && /[\p{LC}\d]$/u.test(text)) text += " ";
    if (!joinsAfter && /^[\p{LC}\d]/u.test(after)) after = ` ${after}`;
    text += (inCapitals && span.isFact ? span.text.toUpperCase() : span.text) + after;
  });
  return { text: text.trim(), warnings: repaired.map((span) => `Repaired: check the place of '${span.text}'.`) };
}
