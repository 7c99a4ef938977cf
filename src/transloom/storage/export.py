"""From a run, a checkpoint or another model folder to a model folder, in any of the export formats."""

from collections.abc import Callable
from pathlib import Path
from typing import Literal, NamedTuple

from transloom.common.atomic import DRAFT_PREFIX
from transloom.common.errors import InputError, setting
from transloom.data.vocabulary import Vocabulary
from transloom.model import TransloomForConditionalGeneration

from .card import History, read_card
from .checkpoints import provenance_of, read_checkpoint, restore_network
from .ctranslate2_folder import write_ctranslate2_folder
from .hub_folder import write_hub_folder
from .loading import opening_model
from .networks import load_network
from .onnx_folder import write_onnx_folder
from .run_folder import RunFolder, read_json
from .stock import write_stock_folder
from .variant import is_variant

ExportFormat = Literal["hub", "stock", "ctranslate2", "onnx"]


class TrainedModel(NamedTuple):
    """All that goes into a model folder."""

    network: TransloomForConditionalGeneration
    vocabulary: Vocabulary
    history: History


def read_trained_model(name: str, trust_remote_code: bool = False) -> TrainedModel:
    """Returns the model in a run, a checkpoint, a model folder or a repository of the Hub."""
    path = Path(name).expanduser()
    if path.is_file() or path.suffix == ".ckpt" or RunFolder(path).is_run():
        return _read_checkpoint_of(path, trust_remote_code)
    with opening_model(name, trust_remote_code) as stored:
        network, vocabulary = load_network(stored)
        card = read_card(stored.location)
    network.config.vocabulary_hash = vocabulary.fingerprint()
    return TrainedModel(network, vocabulary, card)


def _read_checkpoint_of(source: Path, trust_remote_code: bool) -> TrainedModel:
    """Returns the model in a checkpoint file or, if `source` is a run folder, in the run's best checkpoint."""
    if source.is_dir():
        run = RunFolder(source)
        path = run.best_checkpoint()
    else:
        run = RunFolder(source.resolve().parent.parent)  # a checkpoint that lies elsewhere finds no scores there
        path = source
    checkpoint = read_checkpoint(path)
    provenance = provenance_of(checkpoint)
    # The best checkpoint is tested only after it was written, so its test scores are in the run's metrics.
    if run.is_finished() and path.resolve() == run.best.resolve():
        provenance.scores["test"] = read_json(run.metrics)["test"]
    network, vocabulary = restore_network(checkpoint, trust_remote_code)
    return TrainedModel(network, vocabulary, provenance)


def refuse_used_folder(folder: Path) -> None:
    """Refuses a place that holds something already. The drafts of an export that was killed do not count."""
    if not folder.exists():
        return
    if folder.is_file() or any(not item.name.startswith(DRAFT_PREFIX) for item in folder.iterdir()):
        raise InputError(f"{folder} already exists. Give a new or empty folder.")


def refuse_other_than_model(folder: Path) -> None:
    """Refuses a place that holds something already, unless that is one of our model folders, and not a run's."""
    config = folder / "config.json"
    if not config.is_file() or RunFolder.around(folder) or read_json(config).get("model_type") != "transloom":
        refuse_used_folder(folder)


def write_export(
    model: TrainedModel,
    folder: Path,
    format_name: ExportFormat,
    int8: bool = False,
    add_site: Callable[[Path], None] | None = None,
) -> None:
    """Writes a model folder. `int8` quantizes a ctranslate2 or an onnx export, and `add_site` completes the latter."""
    network, vocabulary, history = model
    if format_name != "hub" and is_variant(network):
        raise InputError(
            f"The {format_name} format cannot express the variant {type(network).__name__}: it has only the standard "
            f"layers. {setting('format', 'hub')} carries the model's own code."
        )
    folder = folder.resolve()
    match format_name:
        case "hub":
            write_hub_folder(network, vocabulary, history, folder)
        case "stock":
            write_stock_folder(network, vocabulary, history, folder)
        case "ctranslate2":
            write_ctranslate2_folder(network, vocabulary, history, folder, int8)
        case "onnx":
            write_onnx_folder(network, vocabulary, history, folder, int8, add_site)
