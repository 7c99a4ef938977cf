"""Final stops. A model that was trained on whole sentences ends every translation with one, even that of a heading."""

import regex

from .spans import MARK

# What may follow a sentence's stop: quotes, which tokenized corpora write as entities, brackets, and spans.
_CLOSERS = rf"""(?:&quot;|&apos;|[\s"'\p{{Pi}}\p{{Pf}}\p{{Pe}}{MARK}]){{0,20}}+"""
# (?r) matches backwards from the end.
_LAST_CHARACTER = regex.compile(rf"(?r)(?P<last>.){_CLOSERS}", regex.DOTALL)
# The stop of an abbreviation such as "U.S.", or of an ellipsis, is not the sentence's own.
_FINAL_STOP = regex.compile(rf"(?r)(?<!\.|\.\p{{L}}|\b\p{{L}}\. \p{{L}})(?P<stop> ?[.。．।۔։።။។]){_CLOSERS}")
# Thai and Lao end a sentence without any mark.
_ENDS_A_SENTENCE = regex.compile(r"[\p{Terminal_Punctuation}…\p{Thai}\p{Lao}]")
# A text that ends in one of these goes on elsewhere. Each has its plain form, and the one that goes with 。
_PAUSES = {mark: forms for forms in [(",", "，"), (":", "："), (";", "；")] for mark in forms}


def match_final_stop(source: str, translation: str) -> str:
    """Returns a translation without the stop that the model has added, or with the source's colon or comma for it."""
    ending = _LAST_CHARACTER.match(source)
    last = ending["last"] if ending else ""
    if last not in _PAUSES and _ENDS_A_SENTENCE.match(last):
        return translation
    added = _FINAL_STOP.match(translation)
    if not added:
        return translation
    plain, full_width = _PAUSES.get(last, ("", ""))
    start, end = added.span("stop")
    if translation[:start].endswith(MARK) and source.endswith(MARK):  # as in "Usage: /home", the colon is not last
        return translation[:start] + translation[end:]
    return translation[:start] + (full_width if "。" in added["stop"] else plain) + translation[end:]
