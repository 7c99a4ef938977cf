"""The hub format: a Hugging Face model folder that carries its own code, and so loads without this package."""

import re
from pathlib import Path

from transloom.common.atomic import filled_atomically
from transloom.data.vocabulary import Vocabulary
from transloom.model import TransloomForConditionalGeneration

from .card import History, model_card
from .variant import as_exported, is_variant
from .vocabularies import write_vocabulary
from .weights import save_weights

_PACKAGE = Path(__file__).parents[1]
_PIPELINE_FILE = _PACKAGE / "translation" / "translation_pipeline.py"
# An import of one of our own modules, by its full name or from a neighbour in the same package.
_OUR_IMPORT = re.compile(r"^from (?:transloom\.(?P<package>\w+))?\.(?P<module>\w+) import", re.MULTILINE)


def write_hub_folder(
    model: TransloomForConditionalGeneration, vocabulary: Vocabulary, history: History, folder: Path
) -> list[Path]:
    """Writes a model with its code, its translation pipeline, its tokenizer and its card. Returns the files' paths."""
    if is_variant(model):
        model = as_exported(model)
    with filled_atomically(folder) as draft:
        save_weights(model, draft)
        # This entry tells `pipeline("translation")` which class to load from the folder.
        model.config.custom_pipelines = {
            "translation": {"impl": f"{_PIPELINE_FILE.stem}.TranslationPipeline", "pt": ["AutoModelForSeq2SeqLM"]}
        }
        model.config.save_pretrained(draft)
        for name, code in _pipeline_code().items():
            (draft / name).write_text(code, encoding="utf-8", newline="\n")
        write_vocabulary(vocabulary, draft)
        (draft / "README.md").write_text(model_card(model, vocabulary, history), encoding="utf-8")
        return [folder / file.name for file in sorted(draft.iterdir())]


def _pipeline_code() -> dict[str, str]:
    """Returns the name and the code of the pipeline's file, and of every file of ours that it needs.

    transformers loads a model's code from one flat folder, so each of our imports becomes `from .module import`.
    """
    files: dict[str, str] = {}
    waiting = [_PIPELINE_FILE]
    while waiting:
        path = waiting.pop()
        if path.name in files:
            continue
        code = path.read_text(encoding="utf-8")
        files[path.name] = _OUR_IMPORT.sub(r"from .\g<module> import", code)
        for package, module in _OUR_IMPORT.findall(code):
            folder = _PACKAGE / package if package else path.parent
            waiting.append(folder / f"{module}.py")
    return files
