"""Translating a document with a function in the model's place."""

import re

from scripted import scripted

from transloom.common.files import File
from transloom.documents.document import DocumentSettings, open_document, translate_in_windows
from transloom.translation.memory import Memory
from transloom.translation.results import Candidate, Translation


class Rewriter:
    """A translator that is only a function, with no text layer. It sees and writes markup as <1>, </1> and <2/>."""

    memory = Memory()

    def __init__(self, function):
        self.function, self.seen = function, []

    def with_memory(self, _):
        return self

    def search(self, texts, **_):
        plain = [re.sub("(</?)\ufdd0(?:1000(?=\\d{3}))?", r"\1", text) for text in texts]
        self.seen += plain
        written = [_marked(self.function(text), source) for text, source in zip(plain, texts, strict=True)]
        return [Translation([Candidate(text, -1.0)]) for text in written]


def _marked(text, source):
    for tag in re.findall("</?\ufdd0\\d+/?>", source):
        text = text.replace(re.sub("\ufdd0(?:1000(?=\\d{3}))?", "", tag), tag)
    return text


def results_of(path, format_name, translator, source="en", target="de", **settings):
    settings = DocumentSettings(source_lang=source, target_lang=target, **settings)
    document = open_document(format_name, File(path), settings)
    return document, [result for window in translate_in_windows(document, translator) for result in window]


def translated_file(path, format_name, translator, **settings):
    document, results = results_of(path, format_name, translator, **settings)
    return document.write(results)


def translated(folder, format_name, text, script=str.upper, target="de", **settings):
    """`script` is a `Rewriter`, a dict for one, or a function for the model under the real text layer."""
    (folder / "input").write_bytes(text.encode())
    if isinstance(script, dict):
        script = Rewriter(script.__getitem__)
    translator = script if hasattr(script, "search") else scripted(script, target=target)
    return translated_file(folder / "input", format_name, translator, target=target, **settings).decode()


def foreign(rng):
    """Returns a translator that keeps tags and fields, and writes other scripts, special characters and little."""
    words = [
        "狗在跑。",
        "男人",
        "الكلب يركض",
        "l'homme",
        "„Tür“",
        "a*b",
        "<",
        "&",
        "#",
        "1.",
        "-",
        '"',
        "\\",
        "|",
        "=",
        "_",
    ]

    def rewrite(text):
        pieces = re.split(r"(</?\d+/?>|\{\{?\w+\}\}?)", text)
        for index in range(0, len(pieces), 2):
            if any(map(str.isalpha, pieces[index])):
                pieces[index] = rng.choice(["", " "]).join(
                    [*rng.sample(words, rng.randrange(3)), rng.choice(words[:5])]
                )
        return "".join(pieces)

    return Rewriter(rewrite)
