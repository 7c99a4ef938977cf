"""`transloom evaluate`"""

import logging
from argparse import Namespace
from contextlib import ExitStack
from pathlib import Path

from transloom.data.cleaning import fold, text_hashes
from transloom.data.corpus import read_split
from transloom.data.errors import InputError
from transloom.data.locate import corpus_paths
from transloom.data.settings import ReadSettings
from transloom.decoding.loading import warn_of_other_languages
from transloom.decoding.translator import Translator, check_search
from transloom.evaluation.scores import bleu_metric, corpus_scores
from transloom.training.run_folder import RunFolder

from .console import output_to, print_scores, refuse_to_replace
from .lines import read_references
from .parser import settings_from
from .translate import translate_windows

log = logging.getLogger(__name__)


def run(arguments: Namespace) -> None:
    check_search(arguments.beam_size, arguments.batch_size)
    translator = Translator.from_pretrained(arguments.model, device=arguments.device)
    config, its_run = translator.config, _run_of(Path(arguments.model).expanduser())
    settings = settings_from(arguments, ReadSettings)
    settings.source_lang = settings.source_lang or config.source_lang or ""
    settings.target_lang = settings.target_lang or config.target_lang or ""
    if not (settings.source_lang and settings.target_lang):
        raise InputError(f"{arguments.model} does not name its languages. Give --source_lang and --target_lang.")
    warn_of_other_languages(config, settings.source_lang, settings.target_lang)
    refuse_to_replace(arguments.output, arguments.reference)
    if arguments.corpus:
        refuse_to_replace(arguments.output, corpus_paths(arguments.corpus, settings))
        sources, targets = read_split(arguments.corpus, "test", settings)
        if its_run:
            _warn_if_trained_on(its_run, sources, targets)
    elif its_run:
        sources, targets = its_run.read_split("test")
    else:
        raise InputError(f"{arguments.model} is not a run, so it has no test split. Give a CORPUS after it.")
    references = [targets, *read_references(arguments.reference, arguments.encoding, len(sources), "The test set")]
    # --target_lang may be only a column's name. The model writes its own language all the same.
    scoring = config.target_lang or settings.target_lang, arguments.tokenize or config.bleu_tokenize
    bleu_metric(*scoring)  # a missing word splitter fails before the work

    with ExitStack() as stack:
        output = arguments.output and stack.enter_context(output_to(arguments.output))
        translations = [line for window in translate_windows(translator, sources, arguments) for line in window]
        if output:
            output.writelines(f"{line}\n" for line in translations)
    print_scores(corpus_scores(translations, references, *scoring), arguments.json)


def _run_of(model: Path) -> RunFolder | None:
    folders = [model, model.resolve().parent] if model.resolve().name == "model" else [model]
    return next((run for run in map(RunFolder, folders) if run.identity.exists()), None)


def _warn_if_trained_on(run: RunFolder, sources: list[str], targets: list[str]) -> None:
    seen = run.was_trained_on(text_hashes(map(fold, sources + targets))).reshape(2, -1).any(axis=0)
    if seen.any():
        first = int(seen.argmax())
        log.warning(
            "%d of the %d test pairs have a sentence that this run was trained on, or a near-copy, so the score "
            "may be too high. The first is pair %d: %r", seen.sum(), len(sources), first + 1, sources[first],
        )  # fmt: skip
