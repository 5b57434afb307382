"""Where the cache lives, and how files are written so that no reader sees half of one."""

import errno
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import xxhash
from filelock import FileLock, Timeout

from hf_uda.errors import InputError

CACHE_AREAS = ("images", "embeddings", "archives", "tables", "splits")
STAGING_PREFIX = ".staging-"


def cache_root() -> Path:
    """`$HF_UDA_CACHE`, else `hf_uda` under the Hugging Face home folder."""
    user_cache = Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache")
    home = Path(os.environ.get("HF_HOME") or user_cache / "huggingface")
    return Path(os.environ.get("HF_UDA_CACHE") or home / "hf_uda").expanduser().absolute()


def cache_sizes() -> dict[str, int]:
    """Bytes held by each area of the cache."""
    return {
        area: sum(f.stat().st_size for f in (cache_root() / area).rglob("*") if f.is_file())
        for area in CACHE_AREAS
    }


def clear_cache() -> None:
    """Delete what hf-uda cached, and nothing else that shares the folder."""
    for area in CACHE_AREAS:
        if (cache_root() / area).exists():
            shutil.rmtree(cache_root() / area)


def content_digest(data: bytes) -> str:
    return xxhash.xxh3_128_hexdigest(data)


def file_digest(path: Path) -> str:
    digest = xxhash.xxh3_128()
    with path.open("rb") as file:
        while block := file.read(1 << 22):
            digest.update(block)
    return digest.hexdigest()


def require_space(folder: Path, size: int, purpose: str, advice: str = "") -> None:
    """Refuse work that cannot fit, before it starts."""
    free = shutil.disk_usage(next(p for p in (folder, *folder.parents) if p.exists())).free
    if size > free:
        raise InputError(
            f"{purpose} needs {size / 1e9:.2f} GB of disk space in {folder}, which has "
            f"{free / 1e9:.2f} GB free. Run `hf-uda cache --clear`, or point HF_UDA_CACHE at a "
            f"larger disk. {advice}".strip()
        )


@contextmanager
def staging(parent: Path) -> Iterator[Path]:
    """A scratch folder inside `parent`, from which finished files can be renamed into place."""
    try:
        parent.mkdir(parents=True, exist_ok=True)
        _remove_abandoned(parent)
        # Another process may be tidying up too, once the lock is free.
        with (
            tempfile.TemporaryDirectory(
                prefix=STAGING_PREFIX, dir=parent, ignore_cleanup_errors=True
            ) as scratch,
            FileLock(Path(scratch) / "lock"),
        ):
            folder = Path(scratch) / "files"
            folder.mkdir()
            yield folder
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT):
            raise
        raise InputError(
            f"The disk that holds {parent} is full. Nothing half-written was kept. Free some "
            "space (`hf-uda cache --clear` may help) and run the command again."
        ) from error


def _remove_abandoned(parent: Path) -> None:
    """A killed process leaves its scratch folder behind, but not its lock on it."""
    for files in parent.glob(f"{STAGING_PREFIX}*/files"):
        try:
            with FileLock(files.with_name("lock"), timeout=0):
                shutil.rmtree(files.parent, ignore_errors=True)
        except (Timeout, OSError):
            continue


@contextmanager
def build_once(destination: Path) -> Iterator[Path | None]:
    """Yield a folder to fill, which then becomes `destination`; or None if that exists."""
    destination.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(f"{destination}.lock"):
        if destination.exists():
            yield None
            return
        with staging(destination.parent) as folder:
            yield folder
            folder.rename(destination)
