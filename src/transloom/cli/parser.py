"""The arguments of every command but LightningCLI's four, and the way each command spells a setting as a flag."""

import argparse
from typing import Any, NoReturn, get_args

from transloom import __version__
from transloom.common.errors import InputError
from transloom.corpus.settings import Rule
from transloom.translation.document_formats import FORMATS

LIGHTNING_COMMANDS = {
    "fit": "train, export and score a translator",
    "validate": "score a run on its validation split",
    "test": "score a run on its test split",
    "predict": "print a run's translations of its test split",
}
_MODEL_HELP = "a model folder, a run folder or a Hub id, such as Helsinki-NLP/opus-mt-en-de"
_ANY_MODEL_HELP = "a model folder, a run folder or a Hub id, of any Hugging Face sequence-to-sequence model"
_CORPUS_HELP = "files, a prefix (train for train.en and train.de), a folder of splits, or a Hub dataset id"
# Other commands call a setting of `fit` by the last part of its name, except for these.
_SHORT_NAMES = {"model.bleu_tokenize": "tokenize"}


class PlainParser(argparse.ArgumentParser):
    """A parser that takes no abbreviated flags, and reports a mistake as one message without the usage."""

    def __init__(self, **kwargs: Any) -> None:
        # An abbreviation that works today would break when a later release adds a flag.
        super().__init__(allow_abbrev=False, **kwargs)

    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message}. See: {self.prog} --help")


def build_parser() -> argparse.ArgumentParser:
    """Returns the parser of the whole program. In what it parses, `command` is the name of the command."""
    parser = PlainParser(prog="transloom", description="Train a Transformer translator on your own sentence pairs.")
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, summary in LIGHTNING_COMMANDS.items():
        _add_command(commands, name, summary)  # only for --help to list them
    _add_corpus_command(commands)
    _add_translate_command(commands)
    _add_rate_command(commands)
    _add_evaluate_command(commands)
    _add_score_command(commands)
    _add_export_command(commands)
    _add_explain_command(commands)
    _add_serve_command(commands)
    return parser


def as_flag(command: str, name: str, value: object) -> str:
    """Returns a setting, and its value unless that is None, as the user would type them for this command."""
    # Only LightningCLI's commands have sections, such as "data", and take a list in brackets.
    is_lightning = command in LIGHTNING_COMMANDS
    if not is_lightning:
        name = _SHORT_NAMES.get(name, name.rpartition(".")[2])
    match value:
        case None:
            return f"--{name}"
        case True if name == "trust_remote_code":  # a switch that takes no value
            return f"--{name}"
        case bool():
            return f"--{name} {str(value).lower()}"
        case list() if is_lightning:
            return f"--{name} [{','.join(value)}]"
        case list():
            return f"--{name} {','.join(value)}"
    return f"--{name} {value}"


def _add_command(commands: Any, name: str, summary: str) -> argparse.ArgumentParser:
    """Returns the parser of a new command. The summary shows in the list of commands, and heads the command's help."""
    sentence = f"{summary[0].upper()}{summary[1:]}."
    return commands.add_parser(name, help=summary, description=sentence)


def _add_corpus_command(commands: Any) -> None:
    parser = _add_command(commands, "corpus", "read, clean and report on a corpus")
    parser.add_argument("corpus", metavar="CORPUS", nargs="+", help=_CORPUS_HELP)
    parser.add_argument("--output", metavar="FILE.jsonl", help="write the kept pairs here, and held-out ones beside it")
    parser.add_argument("--json", action="store_true", help="print the report as JSON")
    _add_reading(parser, languages_required=True)
    _add_cleaning(parser)


def _add_translate_command(commands: Any) -> None:
    parser = _add_command(commands, "translate", "translate lines of text, a document, or a folder of documents")
    parser.add_argument("model", metavar="MODEL", help=_ANY_MODEL_HELP)
    parser.add_argument("--input", metavar="PATH", help="a file or a folder (default: standard input)")
    parser.add_argument("--output", metavar="PATH", help="a file, or a folder for a folder (default: standard output)")
    parser.add_argument("--format", choices=list(FORMATS), help="default: by the ending of --input")
    parser.add_argument("--column", metavar="NAME", help="the column of a table to translate, by name or number from 1")
    parser.add_argument(
        "--memory",
        metavar="CORPUS",
        action="append",
        default=[],
        help="reuse its translations of the very same text; repeat it for several, of which the last wins",
    )
    parser.add_argument("--n_best", metavar="N", type=int, help="print rows of line number, score and translation")
    parser.add_argument("--json", action="store_true", help="print JSON Lines, with each place, score and warning")
    parser.add_argument("--sample", action="store_true", help="draw each token at random")
    parser.add_argument("--seed", metavar="N", type=int, help="the seed of --sample (default: 0)")
    parser.add_argument("--temperature", metavar="T", type=float, help="lower makes --sample tamer (default: 1)")
    _add_direction(parser)
    _add_prefix(parser)
    _add_encoding(parser)
    _add_search(parser)
    _add_protection(parser)
    _add_trust(parser)


def _add_rate_command(commands: Any) -> None:
    parser = _add_command(commands, "rate", "score each training pair of a corpus by how likely a model finds it")
    parser.add_argument("model", metavar="MODEL", help=_MODEL_HELP)
    parser.add_argument("corpus", metavar="CORPUS", nargs="+", help=_CORPUS_HELP)
    parser.add_argument("--output", metavar="FILE.jsonl", help="default: standard output")
    parser.add_argument("--min_score", metavar="X", type=float, help="write only the pairs that reach it, such as -3")
    _add_batching(parser)
    _add_trust(parser)
    _add_reading(parser, languages_required=False)


def _add_evaluate_command(commands: Any) -> None:
    parser = _add_command(commands, "evaluate", "translate a test set and score it")
    parser.add_argument("model", metavar="MODEL", help=_ANY_MODEL_HELP)
    parser.add_argument("corpus", metavar="CORPUS", nargs="*", help=f"{_CORPUS_HELP}; default: a run's own test split")
    parser.add_argument("--against", metavar="MODEL2", help="tell whether MODEL or this one is better, and where")
    parser.add_argument("--reference", metavar="FILE", action="append", default=[], help="a further reference")
    parser.add_argument("--output", metavar="FILE", help="write MODEL's translations here")
    parser.add_argument("--worst", metavar="FILE", help="write the 100 worst here, beside their references")
    _add_prefix(parser)
    _add_search(parser)
    _add_protection(parser)
    _add_scoring(parser)
    _add_trust(parser)
    _add_reading(parser, languages_required=False)


def _add_score_command(commands: Any) -> None:
    parser = _add_command(commands, "score", "score a file of translations with BLEU, chrF and chrF++")
    parser.add_argument(
        "--hypothesis",
        metavar="FILE",
        action="append",
        required=True,
        help="the translations, or - for standard input; repeat it to compare",
    )
    parser.add_argument("--reference", metavar="FILE", action="append", required=True, help="repeat it for several")
    parser.add_argument("--lang", required=True, help="the target language, which chooses BLEU's tokenizer")
    _add_encoding(parser)
    _add_scoring(parser)


def _add_export_command(commands: Any) -> None:
    parser = _add_command(commands, "export", "write a model folder")
    parser.add_argument("source", metavar="MODEL", help="a run, a checkpoint, a model folder or a Hub id")
    parser.add_argument("out", metavar="OUT", help="a new or empty folder")
    parser.add_argument(
        "--format",
        choices=["hub", "stock", "ctranslate2", "onnx"],
        default="hub",
        help="hub (the default) carries our code, stock needs only transformers' own, ctranslate2 is for that engine, "
        "and onnx is also a web site",
    )
    parser.add_argument("--int8", action="store_true", help="quantize a ctranslate2 or an onnx export")
    parser.add_argument(
        "--runtime", metavar="FOLDER", help="for onnx, a copy of npm's onnxruntime-web (default: fetch it)"
    )
    parser.add_argument("--push_to_hub", metavar="OWNER/NAME", help="also upload it")
    visibility = parser.add_mutually_exclusive_group()
    visibility.add_argument("--private", action="store_true", help="upload only to a private repository (the default)")
    visibility.add_argument("--public", action="store_true", help="make a public repository, or upload to one")
    parser.add_argument("--overwrite", action="store_true", help="upload to a repository that already has files")
    _add_trust(parser)


def _add_explain_command(commands: Any) -> None:
    parser = _add_command(commands, "explain", "show one sentence's way through a model, as a web page")
    parser.add_argument("model", metavar="MODEL", help=_MODEL_HELP)
    parser.add_argument("text", metavar="TEXT", help="one sentence")
    parser.add_argument("--output", metavar="PAGE.html", required=True)
    parser.add_argument("--target", metavar="TEXT", help="follow this translation, and show where the model disagrees")
    parser.add_argument("--lang", choices=["en", "zh"], default="en", help="the page's language (default: en)")
    _add_direction(parser)
    _add_protection(parser, with_encoding=False)
    _add_trust(parser)


def _add_serve_command(commands: Any) -> None:
    parser = _add_command(commands, "serve", "serve models over HTTP, with LibreTranslate's API and a page")
    parser.epilog = (
        "If the variable TRANSLOOM_API_KEY is set, requests need it as their api_key. "
        "If it is not, and other machines can reach the server, a key is made and printed."
    )
    parser.add_argument("models", metavar="MODEL", nargs="+", help=_MODEL_HELP)
    parser.add_argument("--host", default="127.0.0.1", help="default: 127.0.0.1, which only this machine can reach")
    parser.add_argument("--port", metavar="N", type=int, default=5000, help="0 takes a free one (default: 5000)")
    parser.add_argument("--no_key", action="store_true", help="serve anyone who can reach --host")
    parser.add_argument(
        "--allow_origin",
        metavar="ORIGIN",
        action="append",
        default=[],
        help="a web site that may call the server, or a proxy's address for it, such as https://example.org",
    )
    _add_direction(parser)
    _add_device(parser)
    _add_protection(parser)
    _add_trust(parser)


# The groups of flags that several commands share.


def _add_encoding(parser: Any) -> None:
    parser.add_argument(
        "--encoding", default="utf-8", help="the encoding of text that has no byte-order mark (default: utf-8)"
    )


def _add_direction(parser: argparse.ArgumentParser) -> None:
    for side in ("source", "target"):
        parser.add_argument(f"--{side}_lang", metavar="LANG", help="needed only where the model leaves a choice")


def _add_prefix(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--prefix", default="", help='goes before each source, such as "translate English to German: "')


def _add_search(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--split", action="store_true", default=None, help="translate a line sentence by sentence")
    parser.add_argument(
        "--no_split",
        action="store_false",
        dest="split",
        help="translate a line as a whole (the default if the model is not between two languages)",
    )
    parser.add_argument("--beam_size", metavar="N", type=int, help="1 is greedy search (default: the model's own)")
    parser.add_argument(
        "--ensemble",
        metavar="MODEL2",
        action="append",
        default=[],
        help="average MODEL's predictions with those of this one, which has the same vocabulary; repeat it for more",
    )
    _add_batching(parser)


def _add_protection(parser: argparse.ArgumentParser, with_encoding: bool = True) -> None:
    parser.add_argument("--glossary", metavar="FILE", help="source terms and their target terms, in any corpus format")
    if with_encoding:
        parser.add_argument("--glossary_encoding", metavar="ENCODING", default="utf-8", help="default: utf-8")
    group = parser.add_mutually_exclusive_group()
    group.add_argument(
        "--protect", metavar="REGEX", action="append", help="keep this unchanged too, as links, fields and tags are"
    )
    group.add_argument(
        "--no_protect",
        action="store_false",
        dest="protect",
        default=None,
        help="protect no links, fields, tags, numbers or names",
    )


def _add_batching(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--batch_size", metavar="N", type=int, help="sentences in one batch, at most")
    _add_device(parser)


def _add_device(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--device", help="cpu, cuda, cuda:1 or mps (default: cuda if it works; cpu for CTranslate2)")


def _add_trust(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--trust_remote_code", action="store_true", help="let a variant run the code stored with it")


def _add_scoring(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--tokenize", help="a sacrebleu tokenizer, in place of the language's own")
    parser.add_argument("--json", action="store_true", help="print JSON")


def _add_reading(parser: argparse.ArgumentParser, languages_required: bool) -> None:
    group = parser.add_argument_group("reading the corpus")
    language_help = (
        "a language such as en, several such as de,hsb, or a column or file ending"
        if languages_required
        else "default: the model's"
    )
    for side in ("source", "target"):
        group.add_argument(f"--{side}_lang", metavar="LANG", required=languages_required, help=language_help)
    for side in ("source", "target"):
        group.add_argument(f"--{side}_column", metavar="COLUMN", help="by name, or by number from 1")
    group.add_argument("--name", help="the subset of a Hub dataset")
    group.add_argument("--chinese_script", choices=["simplified", "traditional"], help="convert Chinese text")
    group.add_argument(
        "--inline_tags",
        choices=["keep", "drop"],
        help="what to do with a translation memory's inline tags (default: keep)",
    )
    rules = ",".join(get_args(Rule))
    group.add_argument(
        "--disable_rules", metavar="RULE,RULE", type=_parse_rules, action="extend", help=f"any of {rules}"
    )
    _add_encoding(group)


def _add_cleaning(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("cleaning")
    for split in ("validation", "test"):
        group.add_argument(f"--{split}", metavar="CORPUS", nargs="+", help=f"in place of the corpus's {split} split")
    group.add_argument(
        "--remove_overlap",
        metavar="true|false",
        type=_parse_switch,
        nargs="?",
        const=True,
        help="drop training pairs that repeat held-out text (default: true)",
    )
    group.add_argument("--max_pairs", metavar="N", type=int, help="keep a sample of the training pairs")
    group.add_argument("--split_seed", metavar="N", type=int, help="decides that sample (default: 0)")
    group.add_argument("--temperature", metavar="T", type=float, help="for the directions' shares (default: 2)")


def _parse_switch(text: str) -> bool:
    if text.lower() not in ("true", "false"):
        raise argparse.ArgumentTypeError(f"it takes true or false, not {text!r}")
    return text.lower() == "true"


def _parse_rules(text: str) -> list[str]:
    """Returns the names of the cleaning rules in a list that commas or spaces separate."""
    rules = get_args(Rule)
    names = text.replace(",", " ").split()
    for name in names:
        if name not in rules:
            raise argparse.ArgumentTypeError(f"there is no rule {name!r}, only {', '.join(rules)}")
    return names
