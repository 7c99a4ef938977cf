"""Whether a run is being resumed with the variant that it was started with."""

from transloom.common.errors import InputError, setting
from transloom.storage.checkpoints import has_code_of, read_checkpoint
from transloom.storage.record import RunRecord
from transloom.storage.run_folder import RunFolder
from transloom.storage.variant import import_variant

from .resume import find_resume_point
from .settings import RunSettings


def refuse_other_variant(run: RunFolder, record: RunRecord, given: RunSettings) -> None:
    """Refuses another class or an edited file. The stored name is never imported: the user has to give it again."""
    earlier, name = record.settings["model"].get("network"), given.model.network
    if name and name != earlier:
        raise run.different_run_error([f"{setting('model.network')}: was {earlier}, is now {name}"])
    if not earlier or (run.is_finished() and not name):
        return

    if run.is_finished():
        checkpoint = read_checkpoint(run.best) if run.best.exists() else None
    else:
        resume_point = find_resume_point(run)
        checkpoint = resume_point.checkpoint if resume_point else None
    if name and checkpoint and not has_code_of(checkpoint, import_variant(name)):
        raise run.different_run_error([f"the code of {name} was edited"])
    if not name and not (checkpoint and given.trust_remote_code):
        cure = f"Name it again with {setting('model.network', earlier)}"
        if checkpoint:
            cure += f", or go on with the code in its checkpoint with {setting('trust_remote_code', True)}"
        raise InputError(f"{run} trains a variant, whose code runs only on your word. {cure}.")
