"""The commands that print BLEU and chrF: `score` takes translations, and `evaluate` first makes them with a model.

`score` must start at once, so whatever loads torch or `datasets` is imported inside the functions of `evaluate`.
"""

import logging
from argparse import Namespace
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Any

from transloom.common.errors import InputError
from transloom.corpus.settings import ReadSettings
from transloom.evaluation.report import EvaluationSet, describe_report, describe_worst, evaluation_report
from transloom.evaluation.scores import bleu_metric, describe_scores, refuse_wrong_language, scores_with_confidence
from transloom.text.languages import Direction
from transloom.translation.limits import check_search

from .inputs import for_corpus, load_translator, reference_paths, settings_for_model
from .lines import read_lines, read_references
from .outputs import check_output, output_to, print_json, refuse_localisation_file

if TYPE_CHECKING:
    from transloom.evaluation.models import EvaluatedModel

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
            log.warning("%s is the same as %s, so there is no difference to test.", name, first_name)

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
    """Translates a test set with a model and prints the report on it or, with --against, the comparison of two."""
    from transloom.evaluation.comparison import comparison_report, describe_comparison, refuse_different_directions
    from transloom.evaluation.models import Languages, config_with_languages, shared_bleu_tokenizer, with_prefix

    check_search(arguments.beam_size, arguments.batch_size)
    is_comparison = arguments.against is not None
    models = with_prefix(_load_models(arguments), arguments.prefix)
    if is_comparison:
        refuse_different_directions(models, Languages(arguments.source_lang, arguments.target_lang))
    config = config_with_languages(models)
    settings = settings_for_model(arguments, config)
    _check_evaluate_outputs(arguments, settings, config)
    test_set = _read_test_set(arguments, settings, models)

    # --target_lang may be only a column's name. The model writes its own language all the same.
    lang = getattr(config, "target_lang", None) or settings.target_lang
    tokenize = arguments.tokenize or shared_bleu_tokenizer(models, lang)
    # A missing word splitter, or an output that cannot be opened, must fail before the long work.
    bleu_metric(lang, tokenize)
    with ExitStack() as stack:
        output = stack.enter_context(output_to(arguments.output)) if arguments.output else None
        worst_output = stack.enter_context(output_to(arguments.worst)) if arguments.worst else None
        systems = [model.translate(test_set.sources, arguments.batch_size, arguments.split) for model in models]
        if output:
            output.writelines(f"{line}\n" for line in systems[0])
        if worst_output:
            worst_output.writelines(f"{line}\n" for line in describe_worst(test_set, systems[0]))

    if is_comparison:
        report = comparison_report(test_set, models, systems, lang, tokenize)
    else:
        was_seen = models[0].was_trained_on(test_set.sources, test_set.references[0])
        report = evaluation_report(test_set, systems[0], lang, tokenize, was_seen)
    if arguments.json:
        print_json(report)
    else:
        print(describe_comparison(report) if is_comparison else describe_report(report))


def _load_models(arguments: Namespace) -> list["EvaluatedModel"]:
    """Returns MODEL with its ensemble, and any MODEL2, with the command's direction, beam, glossary and protection."""
    from transloom.evaluation.foreign import ForeignModel, load_any_model
    from transloom.evaluation.models import EvaluatedModel

    named = [(arguments.model, arguments.ensemble)]
    if arguments.against is not None:
        named.append((arguments.against, []))
    loaded = [load_any_model(name, arguments.device, arguments.trust_remote_code, others) for name, others in named]
    # A model that leaves a choice of languages takes those of the other.
    source_lang, target_lang = arguments.source_lang, arguments.target_lang
    for model in loaded:
        source_lang = source_lang or getattr(model.config, "source_lang", None)
        target_lang = target_lang or getattr(model.config, "target_lang", None)

    models = []
    for (name, ensemble), model in zip(named, loaded, strict=True):
        if isinstance(model, ForeignModel):
            if arguments.glossary or arguments.protect:
                raise InputError(f"--glossary and --protect need a Transloom model, and {name} is another kind.")
            model.choose_direction(source_lang, target_lang)
            models.append(EvaluatedModel(name, model, arguments.beam_size or model.BEAM_SIZE, takes_prefix=True))
        else:
            translator = load_translator(arguments, for_corpus(model, source_lang, target_lang))
            beam_size = arguments.beam_size or model.policy.beam_size
            has_tags = model.vocabulary.is_published and bool(model.vocabulary.language_tags)
            models.append(EvaluatedModel(name, translator, beam_size, takes_prefix=has_tags, ensemble=ensemble))
    return models


def _check_evaluate_outputs(arguments: Namespace, settings: ReadSettings, config: Any) -> None:
    """Refuses an --output or a --worst whose writing would destroy something."""
    from transloom.corpus.locate import corpus_paths

    inputs = list(arguments.reference)
    if arguments.corpus:
        inputs += corpus_paths(arguments.corpus, settings)
    inputs += reference_paths(arguments, config)
    if arguments.output and arguments.worst and Path(arguments.output).resolve() == Path(arguments.worst).resolve():
        raise InputError("--output and --worst must be different files.")
    for output in (arguments.output, arguments.worst):
        if output:
            check_output(output, inputs)
            refuse_localisation_file(output)


def _read_test_set(arguments: Namespace, settings: ReadSettings, models: list["EvaluatedModel"]) -> EvaluationSet:
    """Returns the test split of CORPUS or else of the first model that is a run, and any further references."""
    from transloom.corpus.corpus import read_split

    runs = [run for model in models for run in model.runs]
    if arguments.corpus:
        sources, targets = read_split(arguments.corpus, "test", settings)
    elif runs:
        config: Any = next(model.translator.config for model in models if model.runs)
        direction = Direction(config.source_lang, config.target_lang) if getattr(config, "directions", None) else None
        sources, targets = runs[0].read_split("test", direction)
        if len(models) > 1:
            log.info("Comparing on the test split of %s.", runs[0])
    elif len(models) > 1:
        raise InputError("Neither model is a run, so there is no test split. Give a CORPUS after the first.")
    else:
        raise InputError(f"{arguments.model} is not a run, so it has no test split. Give a CORPUS after it.")
    further_references = read_references(arguments.reference, arguments.encoding, len(sources), "The test set")
    return EvaluationSet(sources, [targets, *further_references])
