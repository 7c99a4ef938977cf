"""From a model's hypotheses for each piece to a translation of each line, with every protected span in place."""

from collections.abc import Callable

from transloom.search.policy import Hypothesis
from transloom.text.sentences import indentation, join
from transloom.text.spans import MARK

from .pieces import Cutter, Piece
from .protection import Reading
from .results import Candidate, Translation, best_combinations, has_loop

Decode = Callable[[list[Piece]], list[list[Hypothesis]]]  # gives each piece's hypotheses, the best first


def translate_pieces(cutter: Cutter, pieces: list[Piece], decode: Decode, n_best: int) -> None:
    """Gives each piece its candidates. One that lost a term, or a span given as text, goes round again."""
    waiting = [piece for piece in pieces if piece.ids]
    while waiting:
        again = []
        # Apart, because a batch with placeholders may write them, and no result may depend on its batch.
        for kind in (False, True):
            alike = [piece for piece in waiting if set(piece.ids).isdisjoint(cutter.vocabulary.placeholder_ids) != kind]
            for piece, found in zip(alike, decode(alike), strict=True):
                if not _settle(cutter, piece, found, n_best):
                    again.append(piece)
        cutter.encode(waiting := again)


def _settle(cutter: Cutter, piece: Piece, found: list[Hypothesis], n_best: int) -> bool:
    """Keeps the translations that need the fewest repairs. False if more of the piece had to be hidden."""
    readings = []
    for hypothesis in found:
        ids = hypothesis.ids
        reading = piece.guard.read(ids) if piece.guard else None
        readings.append((reading or Reading(cutter.vocabulary.decode(ids).strip(), [], []), hypothesis))
        if n_best == 1 and not readings[-1][0].faults:
            break
    best, (ids, _) = min(readings, key=lambda pair: pair[0].faults)
    if piece.guard and best.unused:
        piece.guard.hide(best.unused)
        return False
    scores: dict[str, float] = {}  # different tokens can spell the same text
    for reading, hypothesis in readings:
        if reading.faults == best.faults and not reading.unused:
            scores.setdefault(reading.text, hypothesis.score)
    piece.candidates = [Candidate(text, score) for text, score in scores.items()]
    too_long = len(piece.ids) > cutter.longest
    faults = {
        "A sentence far longer than those in training was translated in parts.": piece.segment.goes_on,
        "It is far longer than the sentences in training, so parts may be lost.": too_long,
        "The translation reached its length limit, and is cut off.": ids[-1:] != [cutter.vocabulary.end_id],
        "The translation repeats itself.": has_loop(ids) and not has_loop(piece.ids),
    }
    piece.warnings = [warning for warning, applies in faults.items() if applies]
    names = ("an inline tag" if MARK in span.text else repr(span.shown) for span in best.repaired)
    piece.warnings += [f"Repaired: check the place of {name}." for name in names]
    return True


def join_pieces(lines: list[str], pieces: list[Piece], n_best: int, target_lang: str | None) -> list[Translation]:
    """Returns each line's translation, put together from the candidates of its pieces."""
    by_line: list[list[Piece]] = [[] for _ in lines]
    for piece in pieces:
        by_line[piece.line].append(piece)
    translations = []
    for line, own in zip(lines, by_line, strict=True):
        indent, parts = indentation(line) if own else "", [piece.segment for piece in own]
        candidates = [
            Candidate(indent + join(parts, texts, target_lang), score)
            for texts, score in best_combinations([piece.candidates for piece in own], n_best)
        ]
        warnings = dict.fromkeys(warning for piece in own for warning in piece.warnings)
        translations.append(Translation(candidates, list(warnings)))
    return translations
