"""The commands that print BLEU and chrF: `score` takes translations, and `evaluate` first makes them with a model.

`score` must start at once, so whatever loads torch or `datasets` is imported inside the functions of `evaluate`.
"""

import logging
from argparse import Namespace
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from transloom.common.errors import InputError
from transloom.corpus.settings import ReadSettings
from transloom.evaluation.report import EvaluationSet, describe_report, describe_worst, evaluation_report
from transloom.evaluation.scores import bleu_metric, describe_scores, refuse_wrong_language, scores_with_confidence
from transloom.storage.run_folder import RunFolder
from transloom.translation.limits import check_search

from .inputs import glossary_paths, load_translator, settings_for_model
from .lines import read_lines, read_references
from .outputs import check_output, output_to, print_json, refuse_localisation_file

log = logging.getLogger(__name__)


def run_score(arguments: Namespace) -> None:
    """Prints the scores of one or more files of translations. Each further file is compared with the first."""
    first_name, *other_names = arguments.hypothesis
    first_system = list(read_lines(first_name, arguments.encoding))
    other_systems = read_references(other_names, arguments.encoding, len(first_system), first_name)
    references = read_references(arguments.reference, arguments.encoding, len(first_system), first_name)
    if not arguments.tokenize:
        refuse_wrong_language(arguments.lang, references[0], arguments.reference[0])
    for name, system in zip(other_names, other_systems, strict=True):
        if system == first_system:
            log.warning("%s is the same as %s, so its p-values mean nothing.", name, first_name)

    scores = scores_with_confidence([first_system, *other_systems], references, arguments.lang, arguments.tokenize)
    if other_systems:
        _print_comparison(arguments.hypothesis, scores, arguments.json)
    elif arguments.json:
        print_json(scores[0])
    else:
        print(describe_scores(scores[0]))


def _print_comparison(names: list[str], system_scores: list[dict[str, Any]], as_json: bool) -> None:
    named_scores = zip(names, system_scores, strict=True)
    if as_json:
        systems = [{"hypothesis": name, **scores} for name, scores in named_scores]
        print_json({**system_scores[0], "systems": systems})
        return
    for name, scores in named_scores:
        print(name)
        print(describe_scores(scores, prefix="  "))
    print(f"Each p is against {names[0]}. Below 0.05, the difference is unlikely to be the luck of the test set.")


def run_evaluate(arguments: Namespace) -> None:
    """Translates a test set with a model, and prints the report on its translations."""
    from transloom.evaluation.models import ForeignModel, load_any_model, translate_sources

    check_search(arguments.beam_size, arguments.batch_size)
    loaded = load_any_model(arguments.model, arguments.device)
    if isinstance(loaded, ForeignModel) and (arguments.glossary or arguments.protect):
        raise InputError(f"--glossary and --protect need a Transloom model, and {arguments.model} is another kind.")
    model = loaded if isinstance(loaded, ForeignModel) else load_translator(arguments, loaded)
    settings = settings_for_model(arguments, model.config)
    _check_evaluate_outputs(arguments, settings, model.config)
    run = RunFolder.around(arguments.model)
    test_set = _read_test_set(arguments, settings, run)

    # --target_lang may be only a column's name. The model writes its own language all the same.
    lang = getattr(model.config, "target_lang", None) or settings.target_lang
    tokenize = arguments.tokenize or getattr(model.config, "bleu_tokenize", None)
    # A missing word splitter, or an output that cannot be opened, must fail before the long work.
    bleu_metric(lang, tokenize)
    with ExitStack() as stack:
        output = stack.enter_context(output_to(arguments.output)) if arguments.output else None
        worst_output = stack.enter_context(output_to(arguments.worst)) if arguments.worst else None
        translations = translate_sources(
            model,
            test_set.sources,
            prefix=arguments.prefix,
            beam_size=arguments.beam_size,
            batch_size=arguments.batch_size,
            split=arguments.split,
        )
        if output:
            output.writelines(f"{line}\n" for line in translations)
        if worst_output:
            worst_output.writelines(f"{line}\n" for line in describe_worst(test_set, translations))

    report = evaluation_report(test_set, translations, lang, tokenize, run)
    if arguments.json:
        print_json(report)
    else:
        print(describe_report(report))


def _check_evaluate_outputs(arguments: Namespace, settings: ReadSettings, config: Any) -> None:
    """Refuses an --output or a --worst whose writing would destroy something."""
    from transloom.corpus.locate import corpus_paths

    inputs = list(arguments.reference)
    if arguments.corpus:
        inputs += corpus_paths(arguments.corpus, settings)
    inputs += glossary_paths(arguments, config)
    if arguments.output and arguments.worst and Path(arguments.output).resolve() == Path(arguments.worst).resolve():
        raise InputError("--output and --worst must be different files.")
    for output in (arguments.output, arguments.worst):
        if output:
            check_output(output, inputs)
            refuse_localisation_file(output)


def _read_test_set(arguments: Namespace, settings: ReadSettings, run: RunFolder | None) -> EvaluationSet:
    """Returns the test split of CORPUS or else of the model's own run, with the references that --reference adds."""
    from transloom.corpus.corpus import read_split

    if arguments.corpus:
        sources, targets = read_split(arguments.corpus, "test", settings)
    elif run:
        sources, targets = run.read_split("test")
    else:
        raise InputError(f"{arguments.model} is not a run, so it has no test split. Give a CORPUS after it.")
    further_references = read_references(arguments.reference, arguments.encoding, len(sources), "The test set")
    return EvaluationSet(sources, [targets, *further_references])
