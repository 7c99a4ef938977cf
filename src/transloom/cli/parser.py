"""The arguments of every command but LightningCLI's four."""

import argparse
from dataclasses import fields
from typing import Any, NoReturn, TypeVar, get_args

from transloom import __version__
from transloom.common.errors import InputError
from transloom.corpus.settings import ReadSettings, Rule

LIGHTNING_COMMANDS = {
    "fit": "train, export and score a translator",
    "validate": "score a run on its validation split",
    "test": "score a run on its test split",
    "predict": "print a run's translations of its test split",
}
_MODEL = "a model folder, a run folder or a Hub id"
_CORPUS = "files, a prefix (train for train.en and train.de), a folder of splits, or a Hub dataset id"
_Settings = TypeVar("_Settings", bound=ReadSettings)


class PlainParser(argparse.ArgumentParser):
    def __init__(self, **kwargs: Any) -> None:
        # An abbreviation that works today would break when a later release adds a flag.
        super().__init__(allow_abbrev=False, **kwargs)

    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message}. See: {self.prog} --help")


def build_parser() -> argparse.ArgumentParser:
    parser = PlainParser(prog="transloom", description="Train a Transformer translator on your own sentence pairs.")
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, job: str) -> argparse.ArgumentParser:
        return commands.add_parser(name, help=job, description=f"{job[0].upper()}{job[1:]}.")

    for name, job in LIGHTNING_COMMANDS.items():
        command(name, job)

    corpus = command("corpus", "read, clean and report on a corpus")
    corpus.add_argument("corpus", metavar="CORPUS", nargs="+", help=_CORPUS)
    corpus.add_argument("--output", metavar="FILE.jsonl", help="write the kept pairs here, and held-out ones beside it")
    corpus.add_argument("--json", action="store_true", help="print the report as JSON")
    _add_reading(corpus, languages_required=True)
    _add_cleaning(corpus)

    translate = command("translate", "translate text line by line, or fill in a PO or XLIFF file")
    translate.add_argument("model", metavar="MODEL", help=_MODEL)
    translate.add_argument("--input", metavar="FILE", help="text, .po, .pot, .xlf or .xliff (default: standard input)")
    translate.add_argument("--output", metavar="FILE", help="default: standard output")
    translate.add_argument("--format", choices=["text", "po", "xliff"], help="default: by the ending of --input")
    translate.add_argument("--n_best", metavar="N", type=int, help="print rows of line number, score and translation")
    translate.add_argument("--json", action="store_true", help="print JSON Lines, with scores and warnings")
    translate.add_argument("--sample", action="store_true", help="draw each token at random")
    translate.add_argument("--seed", metavar="N", type=int, help="of --sample (default: 0)")
    translate.add_argument("--temperature", metavar="T", type=float, help="of --sample; lower is tamer (default: 1)")
    _add_encoding(translate)
    _add_search(translate)
    _add_protection(translate)

    rate = command("rate", "score each training pair of a corpus by how likely a model finds it")
    rate.add_argument("model", metavar="MODEL", help=_MODEL)
    rate.add_argument("corpus", metavar="CORPUS", nargs="+", help=_CORPUS)
    rate.add_argument("--output", metavar="FILE.jsonl", help="default: standard output")
    rate.add_argument("--min_score", metavar="X", type=float, help="write only the pairs that reach it, such as -3")
    _add_batching(rate)
    _add_reading(rate, languages_required=False)

    evaluate = command("evaluate", "translate a test set and score it")
    evaluate.add_argument("model", metavar="MODEL", help=f"{_MODEL}, of any Hugging Face sequence-to-sequence model")
    evaluate.add_argument("corpus", metavar="CORPUS", nargs="*", help=f"{_CORPUS}; default: a run's own test split")
    evaluate.add_argument("--reference", metavar="FILE", action="append", default=[], help="a further reference")
    evaluate.add_argument("--output", metavar="FILE", help="write the translations here")
    evaluate.add_argument("--worst", metavar="FILE", help="write the 100 worst here, beside their references")
    evaluate.add_argument(
        "--prefix", default="", help='goes before each source, such as "translate English to German: "'
    )
    _add_search(evaluate)
    _add_protection(evaluate)
    _add_scoring(evaluate)
    _add_reading(evaluate, languages_required=False)

    score = command("score", "score a file of translations with BLEU and chrF")
    score.add_argument(
        "--hypothesis",
        metavar="FILE",
        action="append",
        required=True,
        help="the translations, or - for standard input; repeat it to compare",
    )
    score.add_argument("--reference", metavar="FILE", action="append", required=True, help="repeat it for several")
    score.add_argument("--lang", required=True, help="the target language, which chooses BLEU's tokenizer")
    _add_encoding(score)
    _add_scoring(score)

    export = command("export", "write a model folder")
    export.add_argument("source", metavar="RUN_OR_CHECKPOINT")
    export.add_argument("out", metavar="OUT", help="a new or empty folder")
    export.add_argument(
        "--format",
        choices=["hub", "stock", "ctranslate2"],
        default="hub",
        help="hub (the default) carries our code, stock needs only transformers' own, ctranslate2 is for that engine",
    )
    export.add_argument("--int8", action="store_true", help="quantize a ctranslate2 export")
    export.add_argument("--push_to_hub", metavar="OWNER/NAME", help="also upload it")
    visibility = export.add_mutually_exclusive_group()
    visibility.add_argument("--private", action="store_true", help="upload only to a private repository (the default)")
    visibility.add_argument("--public", action="store_true", help="make a public repository, or upload to one")
    export.add_argument("--overwrite", action="store_true", help="upload to a repository that already has files")

    explain = command("explain", "show one sentence's way through a model, as a web page")
    explain.add_argument("model", metavar="MODEL", help=_MODEL)
    explain.add_argument("text", metavar="TEXT", help="one sentence")
    explain.add_argument("--output", metavar="PAGE.html", required=True)
    explain.add_argument("--target", metavar="TEXT", help="follow this translation, and show where the model disagrees")
    explain.add_argument("--lang", choices=["en", "zh"], default="en", help="of the page's own words (default: en)")

    serve = command("serve", "serve a model over HTTP, with LibreTranslate's API and a page")
    serve.epilog = (
        "If the variable TRANSLOOM_API_KEY is set, requests need it as their api_key. "
        "If it is not, and other machines can reach the server, a key is made and printed."
    )
    serve.add_argument("model", metavar="MODEL", help=_MODEL)
    serve.add_argument("--host", default="127.0.0.1", help="default: 127.0.0.1, which only this machine can reach")
    serve.add_argument("--port", metavar="N", type=int, default=5000, help="0 takes a free one (default: 5000)")
    serve.add_argument("--no_key", action="store_true", help="serve anyone who can reach --host")
    serve.add_argument(
        "--allow_origin",
        metavar="ORIGIN",
        action="append",
        default=[],
        help="a web site that may call the server, or a proxy's address for it, such as https://example.org",
    )
    _add_device(serve)
    _add_protection(serve)
    return parser


def _add_encoding(parser: Any) -> None:
    parser.add_argument("--encoding", default="utf-8", help="of text that has no byte-order mark (default: utf-8)")


def _add_search(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--split", action="store_true", default=None, help="translate a line sentence by sentence")
    parser.add_argument("--no_split", action="store_false", dest="split", help="the default if not between languages")
    parser.add_argument("--beam_size", metavar="N", type=int, help="1 is greedy search (default: the model's own)")
    _add_batching(parser)


def _add_protection(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--glossary", metavar="FILE", help="source terms and their target terms, in any corpus format")
    parser.add_argument("--glossary_encoding", metavar="ENCODING", default="utf-8", help="default: utf-8")
    group = parser.add_mutually_exclusive_group()
    group.add_argument(
        "--protect", metavar="REGEX", action="append", help="keep this unchanged too, as links, fields and tags are"
    )
    group.add_argument("--no_protect", action="store_false", dest="protect", default=None, help="keep none of those")


def _add_batching(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--batch_size", metavar="N", type=int, help="sentences in one batch, at most")
    _add_device(parser)


def _add_device(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--device", help="cpu, cuda, cuda:1 or mps (default: cuda if there is one)")


def _add_scoring(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--tokenize", help="a sacrebleu tokenizer, in place of the language's own")
    parser.add_argument("--json", action="store_true", help="print JSON")


def _add_reading(parser: argparse.ArgumentParser, languages_required: bool) -> None:
    group = parser.add_argument_group("reading the corpus")
    for side in ("source", "target"):
        about = "a language such as en, or a column or file ending" if languages_required else "default: the model's"
        group.add_argument(f"--{side}_lang", metavar="LANG", required=languages_required, help=about)
    for side in ("source", "target"):
        group.add_argument(f"--{side}_column", metavar="COLUMN", help="by name, or by number from 1")
    group.add_argument("--name", help="the subset of a Hub dataset")
    group.add_argument("--chinese_script", choices=["simplified", "traditional"], help="convert Chinese text")
    group.add_argument("--inline_tags", choices=["keep", "drop"], help="of a translation memory (default: keep)")
    rules = ",".join(get_args(Rule))
    group.add_argument("--disable_rules", metavar="RULE,RULE", type=_rules, action="extend", help=f"any of {rules}")
    _add_encoding(group)


def _add_cleaning(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("cleaning")
    for split in ("validation", "test"):
        group.add_argument(f"--{split}", metavar="CORPUS", nargs="+", help=f"in place of the corpus's {split} split")
    group.add_argument(
        "--remove_overlap",
        metavar="true|false",
        type=_switch,
        nargs="?",
        const=True,
        help="drop training pairs that repeat held-out text (default: true)",
    )
    group.add_argument("--max_pairs", metavar="N", type=int, help="keep a sample of the training pairs")
    group.add_argument("--split_seed", metavar="N", type=int, help="decides that sample (default: 0)")


def _switch(text: str) -> bool:
    if text.lower() not in ("true", "false"):
        raise argparse.ArgumentTypeError(f"it takes true or false, not {text!r}")
    return text.lower() == "true"


def _rules(text: str) -> list[str]:
    names = text.replace(",", " ").split()
    if unknown := [name for name in names if name not in get_args(Rule)]:
        raise argparse.ArgumentTypeError(f"there is no rule {unknown[0]!r}, only {', '.join(get_args(Rule))}")
    return names


def settings_from(arguments: argparse.Namespace, kind: type[_Settings]) -> _Settings:
    given = {field.name: getattr(arguments, field.name, None) for field in fields(kind)}
    return kind(**{name: value for name, value in given.items() if value is not None})


def as_flag(command: str, name: str, value: object) -> str:
    """Returns a setting, and its value unless that is None, as the user would type them for this command."""
    # Only LightningCLI's commands have sections, such as "data", and take a list in brackets.
    is_lightning = command in LIGHTNING_COMMANDS
    flag = f"--{name}" if is_lightning else f"--{name.rpartition('.')[2]}"
    match value:
        case None:
            return flag
        case bool():
            return f"{flag} {str(value).lower()}"
        case list() if is_lightning:
            return f"{flag} [{','.join(value)}]"
        case list():
            return f"{flag} {','.join(value)}"
    return f"{flag} {value}"
