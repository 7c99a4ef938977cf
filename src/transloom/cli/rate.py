"""`transloom rate`"""

import logging
from argparse import Namespace
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from transloom.common.progress import progress
from transloom.corpus.corpus import training_pairs
from transloom.corpus.locate import corpus_paths
from transloom.corpus.privacy import umask_for, withholding
from transloom.translation.limits import SentenceTooLongError, check_search
from transloom.translation.translator import Translator

from .outputs import output_to
from .pairs import check_pairs_output, pair_line, settings_for_model

log = logging.getLogger(__name__)


def run(arguments: Namespace) -> None:
    check_search(None, arguments.batch_size)
    translator = Translator.from_pretrained(arguments.model, device=arguments.device)
    settings = settings_for_model(arguments, translator.config)
    inputs = corpus_paths(arguments.corpus, settings)
    check_pairs_output(arguments.output, inputs)
    settings = replace(
        settings, disable_rules=[*settings.disable_rules, "slipped"]
    )  # rating is the way to find such pairs
    pairs, kept, too_long = training_pairs(arguments.corpus, settings), 0, 0
    umask = umask_for(inputs, Path(arguments.output or "-").expanduser())
    with withholding(umask), output_to(arguments.output) as output, progress("Rating", len(pairs)) as bar:
        for batch in pairs.batches():
            texts = batch["source"], batch["target"]
            for source, target, score in zip(*texts, _scores(translator, *texts, arguments.batch_size), strict=True):
                too_long += score is None
                if arguments.min_score is None or (score is not None and score >= arguments.min_score):
                    output.write(pair_line(source, target, settings, score=score))
                    kept += 1
            bar.update(len(texts[0]))
    log.info("Training pairs: %d. Too long to rate: %d. Written: %d.", len(pairs), too_long, kept)


def _scores(
    translator: Translator, sources: list[str], targets: list[str], batch_size: int | None
) -> Iterator[float | None]:
    """A corpus to be filtered may hold anything. A pair that is too long to rate gets None, and stops nothing."""
    try:
        yield from translator.rate(sources, targets, batch_size=batch_size)
    except SentenceTooLongError:
        if len(sources) == 1:
            yield None
            return
        for half in (slice(len(sources) // 2), slice(len(sources) // 2, None)):
            yield from _scores(translator, sources[half], targets[half], batch_size)
