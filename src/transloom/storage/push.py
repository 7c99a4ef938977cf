"""Uploading a model folder to the Hub. Its tokenizer spells the corpus's names, so it is private unless asked."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from huggingface_hub import HfApi
from huggingface_hub.errors import RepositoryNotFoundError

from transloom.common.errors import InputError

_FILES_OF_A_NEW_REPOSITORY = {".gitattributes"}


@dataclass
class Push:
    repo_id: str
    public: bool
    overwrite: bool

    def check(self) -> None:
        """Refuses, before any work is done, a repository that may not be pushed to."""
        with self._explaining_failure("Nothing was written"), suppress(RepositoryNotFoundError):
            self._refuse_harm(self.repo_id)

    def upload(self, folder: Path) -> str:
        """Returns the repository's address."""
        with self._explaining_failure(f"The model is in {folder}"):
            repository = HfApi().create_repo(self.repo_id, private=not self.public, exist_ok=True)
            # Again, because only now is a name without an owner resolved.
            self._refuse_harm(repository.repo_id)
            HfApi().upload_folder(
                repo_id=repository.repo_id, folder_path=folder, commit_message="Upload a Transloom model"
            )
        return str(repository)

    def _refuse_harm(self, repo_id: str) -> None:
        repository = HfApi().model_info(repo_id)
        if not (repository.private or self.public):
            raise InputError(f"{repo_id} is public, so anyone could read the model. If you mean that, add --public.")
        if repository.private and self.public:
            raise InputError(
                f"{repo_id} is private, and a push cannot change that. Leave out --public, or open it on the Hub."
            )
        files = {file.rfilename for file in repository.siblings or []} - _FILES_OF_A_NEW_REPOSITORY
        if files and not self.overwrite:
            raise InputError(f"{repo_id} already has files, such as {min(files)}. To replace them, add --overwrite.")

    @contextmanager
    def _explaining_failure(self, outcome: str) -> Iterator[None]:
        try:
            yield
        except InputError:
            raise
        except Exception as error:  # the Hub client and the network each have their own
            raise InputError(
                f"{outcome}. Pushing to {self.repo_id} failed: {error}\nLog in with `hf auth login`, then export to an "
                f"empty folder with --push_to_hub {self.repo_id} {'--public' if self.public else '--private'}"
            ) from error
