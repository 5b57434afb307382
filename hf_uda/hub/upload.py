"""The one way in which anything reaches the Hub."""

import json
import shlex
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Self

from huggingface_hub import CommitOperationAdd, CommitOperationDelete, HfApi, get_token
from huggingface_hub.errors import HFValidationError, RepositoryNotFoundError
from huggingface_hub.utils import validate_repo_id

from hf_uda.console import say
from hf_uda.errors import HfUdaError, InputError, UploadError, first_line
from hf_uda.hub.card import MODEL_PLACEHOLDER
from hf_uda.models.checkpoints import CODE_FILE, CONFIG_FILE, WEIGHTS_FILE
from hf_uda.run_folder import CARD_FILE, read_json

ALLOWED_FILES = (CONFIG_FILE, WEIGHTS_FILE, CODE_FILE, CARD_FILE)
# Left beside a new model, these would be loaded in its place or change its preprocessing.
_STALE_FILES = (
    CODE_FILE,
    "preprocessor_config.json",
    "pytorch_model.bin",
    "model.safetensors.index.json",
)


def push(
    run_dir: str | Path,
    repo_id: str,
    *,
    public: bool = False,
    overwrite: bool = False,
    token: str | None = None,
) -> str:
    """Upload a run's weights, config and card, and return the repository's URL.

    Args:
        run_dir: A folder written by `adapt` or `save_model`.
        repo_id: `user/name`. It is created, private, if it does not exist.
        public: Create a public repository, or allow writing to one.
        overwrite: Replace another model in the repository.
        token: By default, the one that `hf auth login` or `HF_TOKEN` provides.
    """
    return Destination(repo_id, public, overwrite, token).upload(Path(run_dir).expanduser())


@dataclass
class Destination:
    repo_id: str
    public: bool = False
    overwrite: bool = False
    token: str | None = field(default=None, repr=False)

    @classmethod
    def from_args(cls, args: Any, token: str | None = None) -> Self:
        repo_id = args.hub_model_id or Path(args.output_dir).absolute().name
        return cls(repo_id, args.hub_private_repo is False, args.overwrite, token or args.hub_token)

    def check(self, run: str | None = None) -> list[str] | None:
        """Find, without writing, what would stop an upload of `run`.

        Returns the repository's files, or None if it does not exist yet.
        """
        try:
            validate_repo_id(self.repo_id)
        except HFValidationError as error:
            raise InputError(f"{self.repo_id!r} is not a valid Hub id; use user/name.") from error
        if not (self.token or get_token()):
            raise InputError("Pushing needs a Hub token. Run `hf auth login`, or set HF_TOKEN.")
        api = HfApi(token=self.token)
        with self._explained(""):
            user = api.whoami()
            if user.get("auth", {}).get("accessToken", {}).get("role") == "read":
                raise InputError("The Hub token may only read. Log in with one that may write.")
            if "/" not in self.repo_id:
                self.repo_id = f"{user['name']}/{self.repo_id}"
            try:
                info = api.model_info(self.repo_id)
            except RepositoryNotFoundError:
                return None
            if not info.private and not self.public:
                raise InputError(
                    f"{self.repo_id} is public. To publish there, add --public "
                    "(with `adapt`, --hub_private_repo false)."
                )
            files = [item.rfilename for item in info.siblings or ()]
            occupied = set(files) - {".gitattributes"}
            if occupied and not self.overwrite and not self._holds(api, files, run):
                raise InputError(
                    f"{self.repo_id} holds another model or other files. Choose a new name, or "
                    "add --overwrite."
                )
            if info.private and self.public:
                say(f"{self.repo_id} is private and stays so; its visibility is set on the Hub.")
        return files

    def _holds(self, api: HfApi, files: list[str], run: str | None) -> bool:
        if CONFIG_FILE not in files:  # A repository made on the website has a stub of a card.
            return set(files) <= {".gitattributes", CARD_FILE} and self._card_is_stub(api)
        with TemporaryDirectory() as scratch:
            config = read_json(
                Path(api.hf_hub_download(self.repo_id, CONFIG_FILE, cache_dir=scratch))
            )
        return run is not None and config.get("hf_uda", {}).get("run") == run

    def _card_is_stub(self, api: HfApi) -> bool:
        with TemporaryDirectory() as scratch:
            card = Path(
                api.hf_hub_download(self.repo_id, CARD_FILE, cache_dir=scratch)
            ).read_bytes()
        return not card.split(b"---", 2)[-1].strip()

    def upload(self, folder: Path, message: str | None = None) -> str:
        """Send the allowed files in one commit, so that the repository is never half updated."""
        notes = read_json(folder / CONFIG_FILE).get("hf_uda")
        if not notes or not all((folder / name).is_file() for name in (WEIGHTS_FILE, CARD_FILE)):
            raise InputError(f"{folder} is not a finished hf-uda run: it lacks a model or a card.")
        flags = " --public" * self.public + " --overwrite" * self.overwrite
        retry = (
            f" The run is safe in {folder}. To try again: "
            f"hf-uda push {shlex.quote(str(folder))} --repo_id {shlex.quote(self.repo_id)}{flags}"
        )
        with self._explained(retry):
            existing = self.check(notes.get("run"))
            api = HfApi(token=self.token)
            if existing is None:
                # Without exist_ok: a repository that appeared meanwhile might be public.
                api.create_repo(self.repo_id, private=not self.public)
            content: dict[str, Any] = {
                n: folder / n for n in ALLOWED_FILES if (folder / n).is_file()
            }
            snippet = f"model={json.dumps(MODEL_PLACEHOLDER)}".encode()
            content[CARD_FILE] = (
                content[CARD_FILE].read_bytes().replace(snippet, f'model="{self.repo_id}"'.encode())
            )
            say(
                f"Uploading {', '.join(content)} to {self.repo_id}. They hold your class names, "
                "but no image, file name or prediction."
            )
            stale = set(existing or ()).intersection(_STALE_FILES) - set(content)
            api.create_commit(
                self.repo_id,
                [CommitOperationAdd(name, data) for name, data in content.items()]
                + [CommitOperationDelete(name) for name in sorted(stale)],
                commit_message=message or "Upload a model trained with hf-uda",
            )
        return f"{api.endpoint}/{self.repo_id}"

    @contextmanager
    def _explained(self, advice: str) -> Iterator[None]:
        try:
            yield
        except HfUdaError as error:
            raise type(error)(f"{error}{advice}") from error.__cause__
        except Exception as error:  # The type depends on the HTTP library that the client uses.
            status = getattr(getattr(error, "response", None), "status_code", None)
            if status == 401:
                raise InputError(
                    f"The Hub rejected the token (401). Run `hf auth login`.{advice}"
                ) from error
            if status == 403:
                raise InputError(
                    f"The token has no permission to write to {self.repo_id} (403).{advice}"
                ) from error
            raise UploadError(f"Talking to the Hub failed: {first_line(error)}{advice}") from error
