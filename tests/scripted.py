"""Translators whose model is a function of the test's own."""

import re
from functools import cache

from transformers import GenerationConfig

from transloom import Translator, TransloomConfig
from transloom.data.tokenizer import Vocabulary, train_tokenizer
from transloom.search.policy import Hypothesis, SearchPolicy
from transloom.storage.loading import LoadedModel

FIRST = 0x2460  # the function sees and writes placeholders as ①, ② and so on


@cache
def vocabulary(has_placeholders=True):
    tokenizer = train_tokenizer(["the file is open", "die Datei ist offen"] * 2, 330)
    return Vocabulary(tokenizer.to_str(), has_placeholders)


class ScriptedBackend:
    def __init__(self, script):
        self.script, self.seen = script, []

    def search(self, sources, policy, batch_size):
        self.seen += (texts := [self._text(ids) for ids in sources])
        return [[Hypothesis(self._ids(self.script(text)), -1.0)] for text in texts]

    def _text(self, ids):
        placeholders = vocabulary().placeholder_ids
        marks = [chr(FIRST + placeholders.index(token)) for token in ids if token in placeholders]
        stand_in = vocabulary().encode(["\1"])[0][0]
        text = vocabulary().decode([stand_in if token in placeholders else token for token in ids])
        return re.sub("\1", lambda _: marks.pop(0), text)

    def _ids(self, text):
        ids = []
        for index, part in enumerate(re.split(f"([{chr(FIRST)}-{chr(FIRST + 23)}])", text)):
            ids += (
                [vocabulary().placeholder_ids[ord(part) - FIRST]] if index % 2 else vocabulary().encode([part])[0][:-1]
            )
        return [*ids, vocabulary().end_id]


def scripted(script, carries=True, target="de", **options):
    config = TransloomConfig(source_lang="en", target_lang=target, usual_source_tokens=200)
    policy = SearchPolicy.of_model(config, GenerationConfig(), vocabulary(carries))
    backend = ScriptedBackend(script)
    translator = Translator(LoadedModel(backend, vocabulary(carries), config, policy), **options)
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
