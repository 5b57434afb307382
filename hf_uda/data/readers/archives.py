"""Zip and tar files, unpacked once into the cache."""

import lzma
import shutil
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path, PurePosixPath, PureWindowsPath
from typing import IO

from hf_uda.console import progress
from hf_uda.data.readers.folders import is_hidden
from hf_uda.errors import InputError, first_line
from hf_uda.files import build_once, cache_root, file_digest, require_space

ARCHIVE_SUFFIXES = (".zip", ".tar", ".tar.gz", ".tgz", ".tar.bz2", ".tar.xz")
MAX_FILES = 5_000_000
MAX_BYTES = 500 * 10**9
# Pictures hardly compress, so an archive that grows this much is something else.
MAX_GROWTH, ALWAYS_ALLOWED_BYTES = 200, 10**9

Member = tuple[str, Callable[[], IO[bytes] | None]]
_DAMAGE = (
    zipfile.BadZipFile,
    tarfile.TarError,
    zlib.error,
    lzma.LZMAError,
    EOFError,
    RuntimeError,  # encrypted, or compressed in an unsupported way
    FileExistsError,  # a name that is both a file and a folder
    IsADirectoryError,
    NotADirectoryError,
)


def unpack(archive: Path) -> Path:
    """The folder that holds the archive's files. Only regular files are ever created."""
    destination = cache_root() / "archives" / file_digest(archive)
    members = _zip_members if archive.suffix.lower() == ".zip" else _tar_members
    try:
        with build_once(destination) as folder:
            if folder is not None:
                for name, open_member in progress(members(archive), "Unpacking", unit="file"):
                    _write(folder, name, open_member)
    except _DAMAGE as error:
        raise InputError(f"the archive cannot be unpacked: {first_line(error)}.") from error
    return destination


def _write(folder: Path, name: str, open_member: Callable[[], IO[bytes] | None]) -> None:
    path = PurePosixPath(name.replace("\\", "/"))
    if path.is_absolute() or ".." in path.parts or PureWindowsPath(name).drive:
        raise InputError(f"the archive's entry {name[:100]!r} points outside the archive.")
    if any(map(is_hidden, path.parts)) or (content := open_member()) is None:
        return
    (folder / path).parent.mkdir(parents=True, exist_ok=True)
    with content, (folder / path).open("wb") as file:
        shutil.copyfileobj(content, file)


def _check_limits(archive: Path, files: int, size: int) -> None:
    allowed = min(MAX_BYTES, max(ALWAYS_ALLOWED_BYTES, MAX_GROWTH * archive.stat().st_size))
    if files > MAX_FILES or size > allowed:
        raise InputError(
            f"the archive unpacks to more than its limit of {allowed / 1e9:.0f} GB and "
            f"{MAX_FILES:,} files. If you trust it, unpack it yourself and give the folder."
        )


def _zip_members(archive: Path) -> Iterator[Member]:
    with zipfile.ZipFile(archive) as zipped:
        files = [info for info in zipped.infolist() if not info.is_dir()]
        size = sum(info.file_size for info in files)
        _check_limits(archive, len(files), size)
        require_space(cache_root(), size, "Unpacking it")
        for info in files:
            name = info.filename
            if not info.flag_bits & 0x800:  # Finder writes UTF-8 names without saying so.
                with suppress(UnicodeError):
                    name = name.encode("cp437").decode()
            yield name, partial(zipped.open, info)


def _tar_members(archive: Path) -> Iterator[Member]:
    size = 0
    with tarfile.open(archive) as tar:
        for count, info in enumerate(tar, start=1):
            # A hard link is a second name for an earlier member; symbolic links are left out.
            content = info
            if info.islnk():
                with suppress(KeyError):
                    content = tar.getmember(info.linkname)
            size += content.size
            _check_limits(archive, count, size)
            if content.isfile():
                yield info.name, partial(tar.extractfile, content)
