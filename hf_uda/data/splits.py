"""The standard 1- and 3-shot lists of Saito et al. (2019), checked against pinned hashes."""

import hashlib
import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path
from urllib.request import urlopen

import datasets
from datasets import Dataset

from hf_uda.data.pixels import column
from hf_uda.data.readers.archives import unpack
from hf_uda.data.readers.arrow import load_hub, load_parquet
from hf_uda.data.readers.folders import find_folder
from hf_uda.errors import InputError, first_line
from hf_uda.files import cache_root, staging

URL = "https://raw.githubusercontent.com/VisionLearningGroup/SSDA_MME/ee04ddd/data/txt"
_LARGEST_LIST = 20_000_000
Rows = list[tuple[str, int]]


@dataclass(frozen=True)
class FewShotLists:
    """One data set's lists.

    Attributes:
        folder: Their folder in the authors' repository.
        alias: Another name under which `--splits_dir` may hold them.
        hub_has_names: Whether the Hub's copy of the images kept the file names that they use.
    """

    folder: str
    alias: str
    hub_has_names: bool = False

    def read(
        self,
        source: Sequence[str],
        target: Sequence[str],
        shots: int,
        root: str,
        splits_dir: str | None,
    ) -> dict[str, Dataset]:
        """The images of each role. `source` and `target` are a domain's spellings."""
        if shots not in (1, 3):
            raise InputError(f"The standard lists have 1 or 3 shots, not {shots}.")
        names = {
            "source": f"labeled_source_images_{source[0]}.txt",
            "target": f"unlabeled_target_images_{target[0]}_{shots}.txt",
            "target_labeled": f"labeled_target_images_{target[0]}_{shots}.txt",
            "validation": f"validation_target_images_{target[0]}_3.txt",
        }
        rows = {role: _parse(self._file(name, splits_dir)) for role, name in names.items()}
        by_number = {number: path.split("/")[-2] for part in rows.values() for path, number in part}
        classes = [by_number.get(number, str(number)) for number in range(max(by_number) + 1)]
        pick = _picker(root, classes)
        return {
            role: pick(part, source if role == "source" else target) for role, part in rows.items()
        }

    def _file(self, name: str, splits_dir: str | None) -> Path:
        if splits_dir is None:
            return self._fetch(name)
        given = Path(splits_dir).expanduser()
        for place in (
            given / self.folder,
            given / self.alias,
            given / f"{self.alias}.tar.xz",
            given,
        ):
            found = (
                next(unpack(place).rglob(name), place / name) if place.is_file() else place / name
            )
            if found.is_file():
                return found
        raise InputError(f"--splits_dir {splits_dir} does not hold {name}.")

    def _fetch(self, name: str) -> Path:
        file = cache_root() / "splits" / self.folder / name
        pinned = files(__package__).joinpath("splits.sha256").read_text().splitlines()
        expected = next(
            line.split()[0] for line in pinned if line.endswith(f" {self.folder}/{name}")
        )
        if file.exists() and hashlib.sha256(file.read_bytes()).hexdigest() == expected:
            return file
        url = f"{os.environ.get('HF_UDA_SPLITS_URL', URL)}/{self.folder}/{name}"
        try:
            with urlopen(url, timeout=60) as response:
                content = response.read(_LARGEST_LIST)
        except OSError as error:
            raise InputError(
                f"Cannot fetch {url} ({first_line(error)}). Give the lists' folder with "
                "--splits_dir."
            ) from error
        if hashlib.sha256(content).hexdigest() != expected:
            raise InputError(f"{url} does not match its pinned SHA-256 hash, so it was not used.")
        with staging(file.parent) as scratch:
            (scratch / name).write_bytes(content)
            (scratch / name).replace(file)
        return file


def _parse(file: Path) -> Rows:
    try:
        pairs = [
            line.rsplit(maxsplit=1)
            for line in file.read_text("utf-8-sig").splitlines()
            if line.strip()
        ]
        rows = [(path.strip(), int(number)) for path, number in pairs]
    except ValueError:
        rows = []
    if not rows or not all(path.count("/") > 1 for path, _ in rows):
        raise InputError(f"{file} must hold lines of the form `domain/class/file number`.")
    return rows


def _picker(root: str, classes: list[str]) -> Callable[[Rows, Sequence[str]], Dataset]:
    """Finds listed images in the authors' folders, or in a Hub-style table by `image_path`."""
    folder = Path(root).expanduser().absolute()
    tables = sorted([*folder.glob("*.parquet"), *folder.glob("data/*.parquet")])
    if folder.is_dir() and not tables:

        def from_folder(rows: Rows, domain: Sequence[str]) -> Dataset:
            found = find_folder(folder, domain)
            if found is None:
                raise InputError(f"{root} has no folder for the domain {domain[0]}.")
            images = [str(found / path.partition("/")[2]) for path, _ in rows]
            features = datasets.Features(
                image=datasets.Value("string"), label=datasets.ClassLabel(names=classes)
            )
            return Dataset.from_dict(
                {"image": images, "label": [number for _, number in rows]}, features
            )

        return from_folder

    parts = [load_parquet(table) for table in tables] or list(load_hub(root).values())
    whole = datasets.concatenate_datasets(parts)
    if "image_path" not in whole.column_names:
        raise InputError(f"{root} has no `image_path` column for the lists to refer to.")
    position = {path: row for row, path in enumerate(column(whole, "image_path"))}

    def from_table(rows: Rows, _: Sequence[str]) -> Dataset:
        if missing := [path for path, _ in rows if path not in position]:
            raise InputError(f"{root} lacks {len(missing)} listed images, such as {missing[0]}.")
        return whole.select([position[path] for path, _ in rows], keep_in_memory=True)

    return from_table
