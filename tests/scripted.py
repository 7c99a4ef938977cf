"""Translators whose model is a function of the test's own."""

import re
from functools import cache

from transformers import GenerationConfig

from transloom import Translator, TransloomConfig
from transloom.data.tokenizer import load_tokenizer, train_tokenizer
from transloom.data.tokens import END_ID, PLACEHOLDER_IDS, decode_text, encode
from transloom.search.policy import Hypothesis

FIRST = 0x2460  # the function sees and writes placeholders as ①, ② and so on


@cache
def tokenizer():
    return load_tokenizer(train_tokenizer(["the file is open", "die Datei ist offen"] * 2, 330).to_str())


class ScriptedBackend:
    def __init__(self, script):
        self.script, self.seen = script, []

    def search(self, sources, beam_size, length_penalty):
        self.seen += (texts := [self._text(ids) for ids in sources])
        return [[Hypothesis(self._ids(self.script(text)), -1.0)] for text in texts]

    def _text(self, ids):
        marks = [chr(FIRST + PLACEHOLDER_IDS.index(token)) for token in ids if token in PLACEHOLDER_IDS]
        line_break = encode(tokenizer(), ["\1"])[0][0]
        text = decode_text(tokenizer(), [line_break if token in PLACEHOLDER_IDS else token for token in ids])
        return re.sub("\1", lambda _: marks.pop(0), text)

    def _ids(self, text):
        ids = []
        for index, part in enumerate(re.split(f"([{chr(FIRST)}-{chr(FIRST + 23)}])", text)):
            ids += [PLACEHOLDER_IDS[ord(part) - FIRST]] if index % 2 else encode(tokenizer(), [part])[0][:-1]
        return [*ids, END_ID]


def scripted(script, carries=True, target="de", **options):
    config = TransloomConfig(source_lang="en", target_lang=target, carries_placeholders=carries)
    config.usual_source_tokens = 200
    translator = Translator(backend := ScriptedBackend(script), tokenizer(), config, GenerationConfig(), **options)
    translator.seen = backend.seen
    return translator


def careless(rng):
    """A model that loses, repeats, shuffles and invents placeholders and special characters."""

    def script(text):
        words = re.findall(r"[①-⑷]|[^\s①-⑷]+", text)
        words = [word for word in words for _ in range(rng.choice([0, 1, 1, 1, 2]))]
        words += rng.sample(["Wort", "③", "<b>", "</i>", "%s", "5 %", "{", "{x}", "&", '"', "\\"], 2)
        rng.shuffle(words)
        return " ".join(["Es", *words])

    return script
