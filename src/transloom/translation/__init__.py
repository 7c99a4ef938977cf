"""From text to text: `Translator`, with sentence splitting, protection, repair and glossaries. It needs no torch.

This is the way of the line "Open {name}. Then wait." from English into German:

1. A *span* is a stretch that must come through unchanged, here `{name}`, or else a *term* of the user's glossary. It is
   *masked*: one character, the *mark*, stands in its place (`text/spans.py`, `glossary.py`).
2. The line is split into *segments*, which are sentences, or the clauses of a very long one (`text/sentences.py`).
3. Each segment becomes a *piece*, the unit of work, which adds the segment's spans and its token ids (`pieces.py`). In
   the ids a mark is a *placeholder* token, so the model reads "Open ①." and "Then wait." (`protection.py`).
4. The search gives several *hypotheses* for each piece. These are token ids with a score, such as those of "Öffne ①.".
5. Each hypothesis is decoded, and its spans are put back, by a *repair* if the model has lost or misplaced one
   (`protection.py`, `repair.py`). Those with the fewest faults become *candidates*, which are texts with a score.
6. The pieces' candidates are joined into the line's `Translation` (`assembly.py`, `results.py`).

Between two languages, the *text layer* takes part in steps 3 and 5 (`text_layer.py`). It respells a segment as the
model's corpus would have it, and finds its *facts*: numbers, names and emoji (`facts.py`). A piece that has lost a fact
or a clause (`omissions.py`) goes through steps 3 to 5 again.

A *passage* belongs to `documents/`. It is a text with a file's markup in it, and comes here as lines with tags.
"""
