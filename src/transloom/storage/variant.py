"""Which class a model has: the standard one, a variant that the user has named, or stored code that they trust.

Nothing that is stored makes code run by itself. Without the user's word, a model that the standard class might run
wrongly is refused.
"""

import importlib
import json
import sys
import traceback
from dataclasses import fields
from pathlib import Path
from typing import Any

from transformers import GenerationConfig

from transloom.common.errors import InputError, setting
from transloom.model import TransloomConfig, TransloomForConditionalGeneration

from .variant_code import code_of

Network = TransloomForConditionalGeneration

_OUR_CLASS_PATH = f"transformer.{Network.__name__}"
# transformers and its tools write these into a config.json, or once did, though no config class declares them.
_TRANSFORMERS_KEYS = frozenset({
    "add_cross_attention", "auto_map", "cross_attention_hidden_size", "custom_pipelines", "finetuning_task",
    "gradient_checkpointing", "is_decoder", "prefix", "pruned_heads", "quantization_config", "sep_token_id",
    "task_specific_params", "tf_legacy_loss", "tie_encoder_decoder", "tokenizer_class", "torchscript",
    "transformers_weights", "use_bfloat16",
})  # fmt: skip


def is_variant(network: Network) -> bool:
    return type(network) is not Network


def own_fields(config_class: type[TransloomConfig]) -> list[str]:
    """Returns the fields that a variant's config has beyond the standard ones."""
    standard = {field.name for field in fields(TransloomConfig)}
    return [field.name for field in fields(config_class) if field.name not in standard]


def variant_name(network_class: type) -> str:
    """Returns the name under which `import_variant` finds a class, in this process and in those that resume its run."""
    if network_class.__module__ == "__main__" or "." in network_class.__qualname__:
        raise InputError(
            f"{network_class.__name__} is defined in a script, a notebook or a function, so its code cannot be "
            "exported. Move it to the top level of a file of its own, and import it from there."
        )
    return f"{network_class.__module__}.{network_class.__name__}"


def import_variant(name: str) -> type[Network]:
    """Imports the class that the user has named as "my_file.MyModel". The file may be in the working folder."""
    flag = setting("model.network", name)
    module_name, _, class_name = name.rpartition(".")
    if not module_name or class_name == "py" or not all(part.isidentifier() for part in name.split(".")):
        raise InputError(f"{flag} names no class. For the class MyModel in my_file.py, give my_file.MyModel.")

    folder = str(Path.cwd())
    sys.path.insert(0, folder)  # only for now, or the user's other files would hide libraries of the same name
    importlib.invalidate_caches()
    try:
        module = importlib.import_module(module_name)
    except Exception as error:  # anyone's code may raise anything
        if isinstance(error, ModuleNotFoundError) and f"{module_name}.".startswith(f"{error.name}."):
            file_name = module_name.replace(".", "/") + ".py"
            raise InputError(f"{flag}: there is no {file_name} in {folder}, and no such package.") from error
        raise InputError(f"{flag} cannot be imported. {describe_failure(error)}") from error
    finally:
        sys.path.remove(folder)

    network_class = getattr(module, class_name, None)
    if network_class is None:
        raise InputError(f"{flag}: {getattr(module, '__file__', module_name)} has no {class_name}.")
    if not (isinstance(network_class, type) and issubclass(network_class, Network)):
        raise InputError(f"{flag} must be a subclass of transloom.{Network.__name__}.")
    if network_class is not Network:
        variant_name(network_class)
        code_of(network_class)  # what could not be exported is refused now, and not after the training
    return network_class


def describe_failure(error: Exception) -> str:
    """Returns an exception from a variant's code as one line, which names the last place in the user's own files."""
    ours = Path(__file__).parents[1]
    place = ""
    for frame in traceback.extract_tb(error.__traceback__):
        path = Path(frame.filename)
        is_library = path.is_relative_to(ours) or path.is_relative_to(sys.base_prefix) or "site-packages" in path.parts
        if path.is_file() and not is_library and not path.parent.name.startswith("transloom-variant-"):
            place = f"{path}, line {frame.lineno}: "
    return f"{place}{type(error).__name__}: {error}"


def unknown_part(stored_config: dict[str, Any]) -> str | None:
    """Returns what the standard model does not know of a stored config, as words for a message, or None."""
    for name in stored_config.get("architectures") or []:
        if name != Network.__name__:
            return f"the class {name}"
    # An earlier transformers put the Hub's repository before the class, as in "owner/name--module.Class".
    if (class_path := stored_class_path(stored_config)) and class_path.rpartition("--")[2] != _OUR_CLASS_PATH:
        return f"the class {class_path}"
    if stored_config.get("model_type", TransloomConfig.model_type) != TransloomConfig.model_type:
        return f"the model_type {stored_config['model_type']!r}"

    known = {*dir(TransloomConfig()), *TransloomConfig.attribute_map, *vars(GenerationConfig()), *_TRANSFORMERS_KEYS}
    for key, value in stored_config.items():
        is_our_attention = key == "attn_implementation" and value in (None, "eager", "sdpa")
        if not (key in known or key.startswith("_") or is_our_attention):
            return f"the field {key!r}"
    return None


def stored_class_path(stored_config: dict[str, Any]) -> str | None:
    """Returns the "module.Class" that a config.json names among its folder's own files."""
    return (stored_config.get("auto_map") or {}).get("AutoModelForSeq2SeqLM")


def untrusted_code_error(cause: str) -> InputError:
    return InputError(
        f"{cause} If you have read or trust the code that is stored with it, {setting('trust_remote_code', True)} "
        "runs that."
    )


def as_exported(network: Network) -> Network:
    """Returns a copy of a variant that is built from its stored code, and so saves itself with that code."""
    network_class = code_of(type(network)).run()
    stored_config = json.loads(network.config.to_json_string())
    for key in ("model_type", "auto_map"):  # these belong to the class
        stored_config.pop(key, None)
    exported = network_class(network_class.config_class.from_dict(stored_config))
    exported.load_state_dict(network.state_dict())
    exported.generation_config = network.generation_config
    return exported.eval()
