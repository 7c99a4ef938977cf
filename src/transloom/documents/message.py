"""A message: one string of a user interface, as PO, XLIFF, JSON and .properties files hold them.

Unlike prose, it may have ICU arguments with words in them, a keyboard accelerator, and line breaks in mid-sentence.
"""

from functools import partial

import regex

from transloom.text.spans import SpanFinder, text_between
from transloom.text.wrapping import columns, share_out, unwrap, words

from .message_format import MessageFormat
from .passage import Markup, Passage, Translate, between_layout

MAX_LABEL_CHARACTERS = 100  # a longer text has no accelerator

_WRAP = "\ufdee"  # a noncharacter, which stands for a line break in mid-sentence while the layout is cut off
# The line before has three words, and the next goes on in lower case. A list of single words is not a sentence.
_BREAK_IN_A_SENTENCE = regex.compile(
    r"(?=\n)(?<=\S \S+ \S*[\w,] ?)\n(?=\p{Ll})|(?=\n)(?<=[\p{Han}，、]{12})\n(?=\p{Han})"
)
_ACCELERATOR_FORMS = [
    r"(?<![\w&%$])&(?=\w)",  # &File
    r"(?<![\w%$])_(?=\p{L}[^\W_]*+\b)",  # _Open, but not _private_name
    # Within a word, one half is short, and the second is in lower case. So not AT&T, Drag&drop or file_name.
    r"(?<=\b\p{L}{1,3})&(?=\p{Ll})|(?<=\p{L})&(?=\p{Ll}{1,3}\b)",  # E&xit
    r"(?<=\b(?:\p{Lu}\p{Ll}{0,2}|\p{Ll}))_(?=\p{Ll}++\b)|(?<=\b\p{Lu}\p{Ll}++)_(?=\p{Ll}{1,3}\b)",  # Pre_ferences
]
_ACCELERATOR = regex.compile("|".join(_ACCELERATOR_FORMS))
_BRACKETED_ACCELERATOR = regex.compile(r" ?\((?P<marker>[&_])(?P<key>\w)\)")  # as in 文件(&F)
_LABEL_ENDING = regex.compile(r"(?r)(?:\.\.\.|[…:：])?")


class Message(Passage[Markup]):
    """A passage of a localisation file.

    Args:
        is_java: Whether it is a pattern for Java's MessageFormat, which has rules of its own for apostrophes.
    """

    def __init__(self, text: str, line: int, name: str, target_lang: str, is_java: bool = False) -> None:
        super().__init__(text, line, name)
        self._format = MessageFormat(target_lang, is_java, self.warnings, self.place)

    def rewritten(self, translate: Translate) -> str:
        return self._format.rewritten(self.source, partial(_translate_lines, translate))


def _translate_lines(translate: Translate, text: str) -> str:
    joined = _BREAK_IN_A_SENTENCE.sub(_WRAP, text.replace(_WRAP, ""))
    return between_layout(joined, partial(_translate_wrapped, translate))


def _translate_wrapped(translate: Translate, text: str) -> str:
    """Translates some lines as one text, and breaks its translation into as many, if it has the words for that."""
    lines = text.split(_WRAP)
    translation = _translate_label(translate, unwrap(lines))
    if len(lines) == 1:
        return translation
    if translation == unwrap(lines):
        return "\n".join(lines)
    return "\n".join(filter(None, share_out(words(translation), [columns(line) for line in lines])))


def _translate_label(translate: Translate, text: str) -> str:
    """Translates a text without its accelerator, if it has one, and gives the translation one too."""
    if len(text) > MAX_LABEL_CHARACTERS or ("&" not in text and "_" not in text):
        return translate(text)
    if bracketed := _BRACKETED_ACCELERATOR.search(text):
        marker, key, (start, end) = bracketed["marker"], bracketed["key"], bracketed.span()
    elif len(markers := list(_ACCELERATOR.finditer(_prose_only(text)))) == 1:
        start, end = markers[0].span()
        marker, key = text[start], text[end]
    else:
        return translate(text)
    plain = text[:start] + text[end:]
    translation = translate(plain)
    return text if translation == plain else _with_accelerator(translation, marker, key)


def _with_accelerator(label: str, marker: str, key: str) -> str:
    """Marks the same key if the label has it, or else its first letter. Chinese gets the key in brackets at its end."""
    prose = _prose_only(label)
    if regex.search(rf"{marker}\w", prose):  # it comes from a memory
        return label
    if marker == "&":
        label = regex.sub(r"&(?= )(?<= &)", "&&", label)  # a lone one would be taken for the marker
        prose = _prose_only(label)
    letter = regex.search(regex.escape(key), prose, regex.IGNORECASE) or regex.search(r"[\p{Lu}\p{Ll}]", prose)
    if letter:
        return label[: letter.start()] + marker + label[letter.start() :]
    end = _LABEL_ENDING.match(label).start()
    return f"{label[:end]}({marker}{key.upper()}){label[end:]}"


def _prose_only(text: str) -> str:
    """Returns a text with spaces in place of its fields, links and tags, so that every offset is still true."""
    spans = SpanFinder().find(text)
    first, *rest = text_between(text, spans)
    return first + "".join(" " * len(span.text) + after for span, after in zip(spans, rest, strict=True))
