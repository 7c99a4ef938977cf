"""`transloom evaluate`"""

import logging
from argparse import Namespace
from contextlib import ExitStack
from pathlib import Path
from typing import IO, Any

from transloom.common.errors import InputError
from transloom.common.progress import progress
from transloom.corpus.corpus import read_split
from transloom.corpus.locate import corpus_paths
from transloom.evaluation.breakdown import by_length, worst_first
from transloom.evaluation.other_models import OtherModel, load_other_model
from transloom.evaluation.scores import bleu_metric, corpus_scores, describe_scores, unseen_scores
from transloom.evaluation.significance import scores_with_confidence
from transloom.storage.loading import choose_device
from transloom.storage.run_folder import RunFolder
from transloom.translation.limits import SentenceTooLongError, check_search
from transloom.translation.translator import Translator, translate_test_set

from .console import print_json
from .lines import read_references
from .outputs import check_output, output_to, refuse_localisation_file
from .pairs import settings_for_model
from .translating import glossary_paths, load_translator

log = logging.getLogger(__name__)

WORST_SENTENCES = 100


def run(arguments: Namespace) -> None:
    check_search(arguments.beam_size, arguments.batch_size)
    model = load_other_model(arguments.model, choose_device(arguments.device)) or load_translator(arguments)
    if isinstance(model, OtherModel) and (arguments.glossary or arguments.protect):
        raise InputError(f"--glossary and --protect need a Transloom model, and {arguments.model} is another kind.")
    settings, its_run = settings_for_model(arguments, model.config), RunFolder.around(arguments.model)
    inputs = [*arguments.reference, *(corpus_paths(arguments.corpus, settings) if arguments.corpus else [])]
    inputs += glossary_paths(arguments, model.config)
    if arguments.output and arguments.worst and Path(arguments.output).resolve() == Path(arguments.worst).resolve():
        raise InputError("--output and --worst must be different files.")
    for output in filter(None, [arguments.output, arguments.worst]):
        check_output(output, inputs)
        refuse_localisation_file(output)
    if arguments.corpus:
        sources, targets = read_split(arguments.corpus, "test", settings)
    elif its_run:
        sources, targets = its_run.read_split("test")
    else:
        raise InputError(f"{arguments.model} is not a run, so it has no test split. Give a CORPUS after it.")
    references = [targets, *read_references(arguments.reference, arguments.encoding, len(sources), "The test set")]
    # --target_lang may be only a column's name. The model writes its own language all the same.
    lang = getattr(model.config, "target_lang", None) or settings.target_lang
    scoring = lang, arguments.tokenize or getattr(model.config, "bleu_tokenize", None)
    bleu_metric(*scoring)  # a missing word splitter fails before the work

    with ExitStack() as stack:
        output, worst = (name and stack.enter_context(output_to(name)) for name in (arguments.output, arguments.worst))
        translations = _translate(model, sources, arguments)
        if output:
            output.writelines(f"{line}\n" for line in translations)
        if worst:
            _write_worst(worst, sources, translations, references)
    [report] = scores_with_confidence([translations], references, *scoring)
    if its_run and (seen := its_run.was_trained_on(sources, targets)).any():
        first = int(seen.argmax())
        log.warning(
            "%d of the %d test pairs have a sentence that this run was trained on, or a near-copy, so trust the score "
            "of the unseen ones. The first is pair %d: %r", seen.sum(), len(sources), first + 1, sources[first],
        )  # fmt: skip
        report |= unseen_scores(translations, references, seen.tolist(), *scoring)
    copied = corpus_scores(sources, references, *scoring)
    report["copy_baseline"] = {"bleu": copied["bleu"], "chrf": copied["chrf"]}
    report["by_length"] = by_length(sources, translations, references, *scoring)
    (print_json if arguments.json else _print_report)(report)


def _translate(model: Translator | OtherModel, sources: list[str], arguments: Namespace) -> list[str]:
    texts, translations = [source and arguments.prefix + source for source in sources], []
    window, search = 2048 if isinstance(model, Translator) else 256, (arguments.beam_size, arguments.batch_size)
    with progress("Translating", len(texts), unit="lines") as bar:
        for start in range(0, len(texts), window):
            some = texts[start : start + window]
            try:
                if isinstance(model, Translator):
                    translations += translate_test_set(
                        model, some, beam_size=search[0], batch_size=search[1], split=arguments.split
                    )
                else:
                    translations += model.translate(some, *search)
            except SentenceTooLongError as error:
                raise SentenceTooLongError(start + error.index, "Test pair", error.limit) from None
            bar.update(len(some))
    return translations


def _print_report(report: dict[str, Any]) -> None:
    print(describe_scores(report))
    print("\nCopying the source would score BLEU {bleu:.2f}, chrF {chrf:.2f}.".format(**report["copy_baseline"]))
    print("\nSource characters  Sentences    BLEU    chrF")
    for group in report["by_length"]:
        lengths = "{shortest} to {longest}".format(**group)
        print(f"{lengths:>17}  {group['sentences']:9,}  {group['bleu']:6.2f}  {group['chrf']:6.2f}")


def _write_worst(file: IO[str], sources: list[str], translations: list[str], references: list[list[str]]) -> None:
    for chrf, index in worst_first(translations, references)[:WORST_SENTENCES]:
        file.write(f"Pair {index + 1}, chrF {chrf:.1f}\n  source       {sources[index]}\n")
        file.writelines(f"  reference    {one_set[index]}\n" for one_set in references)
        file.write(f"  translation  {translations[index]}\n\n")
