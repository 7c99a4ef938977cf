"""Translators whose model is a function of the test's own."""

import re
from functools import cache

from transformers import GenerationConfig

from transloom import Translator, TransloomConfig
from transloom.data.tokenizer import BpeVocabulary, train_tokenizer
from transloom.search.policy import Hypothesis, SearchPolicy
from transloom.storage.loading import LoadedModel

FIRST = 0x2460  # the function sees and writes placeholders as ①, ② and so on


@cache
def vocabulary(has_placeholders=True):
    tokenizer = train_tokenizer(["the file is open", "die Datei ist offen"] * 2, 330)
    return BpeVocabulary(tokenizer.to_str(), has_placeholders)


class ScriptedBackend:
    """Its script gives one translation, or a list with one for each beam."""

    def __init__(self, script, vocabulary):
        self.script, self.vocabulary, self.seen = script, vocabulary, []

    def search(self, sources, policy, batch_size):
        self.seen += (texts := [self._text(ids) for ids in sources])
        return [self._hypotheses(self.script(text)) for text in texts]

    def _hypotheses(self, written):
        beams = written if isinstance(written, list) else [written]
        return [Hypothesis(self._ids(text), -1.0 - rank) for rank, text in enumerate(beams)]

    def _text(self, ids):
        placeholders = self.vocabulary.placeholder_ids
        marks = [chr(FIRST + placeholders.index(token)) for token in ids if token in placeholders]
        stand_in = self.vocabulary.encode(["\1"])[0][0]
        text = self.vocabulary.decode([stand_in if token in placeholders else token for token in ids])
        return re.sub("\1", lambda _: marks.pop(0), text)

    def _ids(self, text):
        ids = []
        for index, part in enumerate(re.split(f"([{chr(FIRST)}-{chr(FIRST + 23)}])", text)):
            ids += (
                [self.vocabulary.placeholder_ids[ord(part) - FIRST]]
                if index % 2
                else self.vocabulary.encode([part])[0][:-1]
            )
        return [*ids, self.vocabulary.end_id]


def scripted(script, carries=True, target="de", **options):
    config = TransloomConfig(source_lang="en", target_lang=target, usual_source_tokens=200)
    policy = SearchPolicy.of_model(config, GenerationConfig(), vocabulary(carries))
    backend = ScriptedBackend(script, vocabulary())
    translator = Translator(LoadedModel(backend, vocabulary(carries), config, policy), **options)
    translator.seen = backend.seen
    return translator


@cache
def _vocabulary_and_sides(sources, targets, carries):
    learned = BpeVocabulary(train_tokenizer([sources, targets] * 2, 6000).to_str(), carries)
    in_sources, in_targets = map(set, learned.encode([sources, targets]))
    return learned, "".join("-tsb"[2 * (token in in_sources) + (token in in_targets)] for token in range(len(learned)))


def scripted_on(sources, script, languages=("en", "de"), targets="", carries=True, **options):
    """A scripted translator whose vocabulary and `token_sides` say that it was trained on these two texts."""
    learned, sides = _vocabulary_and_sides(sources, targets, carries)
    source_lang, target_lang = languages
    config = TransloomConfig(source_lang=source_lang, target_lang=target_lang, token_sides=sides)
    backend = ScriptedBackend(script, _vocabulary_and_sides(sources, targets, True)[0])
    policy = SearchPolicy.of_model(config, GenerationConfig(), learned)
    translator = Translator(LoadedModel(backend, learned, config, policy), **options)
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
