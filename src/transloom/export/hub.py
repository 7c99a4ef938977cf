"""The Hugging Face model folder, which loads without this package."""

from pathlib import Path

from transformers import PreTrainedTokenizerFast

from transloom.data.atomic import filled_atomically
from transloom.model import TransloomForConditionalGeneration
from transloom.model.saving import files_of_module
from transloom.text import translation_pipeline

from .card import Provenance, model_card

_PIPELINE_FILE = Path(translation_pipeline.__file__)


def write_hub_folder(
    model: TransloomForConditionalGeneration, tokenizer: PreTrainedTokenizerFast, provenance: Provenance, folder: Path
) -> list[Path]:
    """Returns the files that it wrote."""
    with filled_atomically(folder) as draft:
        model.save_pretrained(draft)
        model.config.custom_pipelines = {
            "translation": {"impl": f"{_PIPELINE_FILE.stem}.TranslationPipeline", "pt": ["AutoModelForSeq2SeqLM"]}
        }
        model.config.save_pretrained(draft)
        for name, code in files_of_module(str(_PIPELINE_FILE.parent), _PIPELINE_FILE.stem).items():
            (draft / name).write_bytes(code)
        tokenizer.save_pretrained(draft)
        (draft / "README.md").write_text(model_card(model, provenance), encoding="utf-8")
        return [folder / file.name for file in sorted(draft.iterdir())]
