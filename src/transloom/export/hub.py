"""The Hugging Face model folder, which loads without this package."""

from pathlib import Path

from huggingface_hub import HfApi
from transformers import PreTrainedTokenizerFast

from transloom.data.atomic import written_atomically
from transloom.model import TransloomForConditionalGeneration
from transloom.model.saving import files_of_module
from transloom.text import translation_pipeline
from transloom.text.errors import InputError

from .card import Provenance, model_card

_PIPELINE_FILE = Path(translation_pipeline.__file__)


def write_hub_folder(
    model: TransloomForConditionalGeneration, tokenizer: PreTrainedTokenizerFast, provenance: Provenance, folder: Path
) -> None:
    with written_atomically(folder) as draft:
        model.save_pretrained(draft)
        model.config.custom_pipelines = {
            "translation": {"impl": f"{_PIPELINE_FILE.stem}.TranslationPipeline", "pt": ["AutoModelForSeq2SeqLM"]}
        }
        model.config.save_pretrained(draft)
        for name, code in files_of_module(str(_PIPELINE_FILE.parent), _PIPELINE_FILE.stem).items():
            (draft / name).write_bytes(code)
        tokenizer.save_pretrained(draft)
        (draft / "README.md").write_text(model_card(model, provenance), encoding="utf-8")


def push_folder(folder: Path, repo_id: str, private: bool) -> str:
    """Returns the repository's address."""
    try:
        api = HfApi()
        repository = api.create_repo(repo_id, private=private or None, exist_ok=True)
        api.upload_folder(repo_id=repository.repo_id, folder_path=folder, commit_message="Upload a Transloom model")
    except Exception as error:  # the Hub client and the network each have their own
        raise InputError(
            f"The model is in {folder}, but pushing it to {repo_id} failed: {error}\n"
            f"Log in with `hf auth login`, then: hf upload {repo_id} {folder}"
        ) from error
    return str(repository)
