"""Uploading a model folder to the Hugging Face Hub.

A tokenizer spells the names that are common in its corpus, so a repository is private unless the user asks otherwise.
"""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from huggingface_hub import HfApi
from huggingface_hub.errors import RepositoryNotFoundError

from transloom.common.errors import InputError, setting

_FILES_OF_A_NEW_REPOSITORY = {".gitattributes"}


@dataclass
class Push:
    """An upload that the user has asked for. Call `check` before the model folder is written, and `upload` after."""

    repo_id: str
    public: bool  # whether anyone may read the model
    overwrite: bool  # whether the repository may have files already

    def check(self) -> None:
        """Refuses, before any work is done, a repository that may not be pushed to."""
        # A repository that does not exist yet is fine, because `upload` makes it.
        with self._explaining_failure("Nothing was written"), suppress(RepositoryNotFoundError):
            self._check_repository(self.repo_id)

    def upload(self, folder: Path) -> str:
        """Uploads a model folder, after making the repository if need be. Returns the repository's address."""
        with self._explaining_failure(f"The model is in {folder}"):
            repository = HfApi().create_repo(self.repo_id, private=not self.public, exist_ok=True)
            # It is checked again, because only now has a name without an owner been resolved.
            self._check_repository(repository.repo_id)
            HfApi().upload_folder(
                repo_id=repository.repo_id, folder_path=folder, commit_message="Upload a Transloom model"
            )
        return str(repository)

    def _check_repository(self, repo_id: str) -> None:
        """Refuses a repository whose visibility is not the one asked for, or whose files would be replaced."""
        repository = HfApi().model_info(repo_id)
        if not repository.private and not self.public:
            raise InputError(
                f"{repo_id} is public, so anyone could read the model. If you mean that, add {setting('public')}."
            )
        if repository.private and self.public:
            raise InputError(
                f"{repo_id} is private, and a push cannot change that. "
                f"Leave out {setting('public')}, or open it on the Hub."
            )
        files = {file.rfilename for file in repository.siblings or []} - _FILES_OF_A_NEW_REPOSITORY
        if files and not self.overwrite:
            raise InputError(
                f"{repo_id} already has files, such as {min(files)}. To replace them, add {setting('overwrite')}."
            )

    @contextmanager
    def _explaining_failure(self, outcome: str) -> Iterator[None]:
        """Turns a failure of the Hub into a message that starts with `outcome`, which says what became of the model."""
        try:
            yield
        except InputError:
            raise
        except Exception as error:  # the Hub client and the network each have several kinds
            visibility = setting("public" if self.public else "private")
            raise InputError(
                f"{outcome}. Pushing to {self.repo_id} failed: {error}\nLog in with `hf auth login`, then export to an "
                f"empty folder with {setting('push_to_hub', self.repo_id)} {visibility}"
            ) from error
