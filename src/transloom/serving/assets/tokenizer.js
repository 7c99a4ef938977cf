// Text to token ids and back, for the two kinds of `tokenizer.json` that an export has. No text spells a control token.

class Tokenizer {
  constructor(model, rules) {
    this.isBpe = model.type === "BPE";
    this.control = new Set([...rules.banned_ids, rules.end_id, model.unk_id]);
    if (this.isBpe) {
      this.ids = new Map(Object.entries(model.vocab));
      this.ranks = new Map(model.merges.map(([left, right], rank) => [`${left}\0${right}`, rank]));
      this.word = new RegExp(rules.word, "gv");
    } else {
      this.ids = new Map(model.vocab.map(([token], id) => [token, id]));
      this.scores = model.vocab.map(([, score]) => score);
      this.unknown = model.unk_id;
    }
    this.tokens = rules.target_tokens ?? [];
    if (!rules.target_tokens) this.ids.forEach((id, token) => (this.tokens[id] = token));
  }

  encode(text) {
    if (this.isBpe) return (text.match(this.word) ?? []).flatMap((word) => this.merge(word));
    return text.normalize("NFKC").split(/\s+/).filter(Boolean).flatMap((word) => this.likeliestCut(`▁${word}`));
  }

  /** Byte-pair encoding: of all neighbouring pairs, it keeps merging the one that was learned first. */
  merge(word) {
    const asBytes = (character) => [...new TextEncoder().encode(character)].map((byte) => `<0x${byte.toString(16).toUpperCase().padStart(2, "0")}>`);
    const tokens = [...word].flatMap((character) => (this.ids.has(character) ? character : asBytes(character)));
    for (;;) {
      const ranks = tokens.slice(1).map((token, index) => this.ranks.get(`${tokens[index]}\0${token}`) ?? Infinity);
      const first = ranks.indexOf(Math.min(...ranks));
      if (first < 0 || ranks[first] === Infinity) return tokens.map((token) => this.ids.get(token));
      tokens.splice(first, 2, tokens[first] + tokens[first + 1]);
    }
  }

  /** SentencePiece's unigram model: of all ways to cut a word, it takes that whose tokens' scores have the highest sum. */
  likeliestCut(word) {
    const characters = [...word], best = [{ score: 0, ids: [] }], LONGEST = 32, UNKNOWN_SCORE = -100;
    for (let end = 1; end <= characters.length; end++) {
      const { score, ids } = best[end - 1];
      best[end] = { score: score + UNKNOWN_SCORE, ids: ids.at(-1) === this.unknown ? ids : [...ids, this.unknown] };
      for (let start = Math.max(0, end - LONGEST); start < end; start++) {
        const id = this.ids.get(characters.slice(start, end).join(""));
        if (id === undefined || this.control.has(id)) continue;
        const total = best[start].score + this.scores[id];
        if (total > best[end].score) best[end] = { score: total, ids: [...best[start].ids, id] };
      }
    }
    return best.at(-1).ids;
  }

  decode(ids) {
    const bytes = ids.filter((id) => !this.control.has(id)).flatMap((id) => {
      const token = this.tokens[id] ?? "", byte = this.isBpe && /^<0x(..)>$/.exec(token);
      return byte ? parseInt(byte[1], 16) : [...new TextEncoder().encode(this.isBpe ? token : token.replaceAll("▁", " "))];
    });
    return new TextDecoder().decode(Uint8Array.from(bytes)).replace(/[\ufffd\0]/g, "").replace(/[\r\n]/g, " ");
  }
}
