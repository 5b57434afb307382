"""The papers' data sets: where their domains are, and how a task is made from them."""

from dataclasses import dataclass, field, replace
from itertools import permutations
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from datasets import Dataset
from PIL import Image
from scipy.io import loadmat

from hf_uda.data.batches import generator
from hf_uda.data.decoding import as_png
from hf_uda.data.loading import load_task
from hf_uda.data.readers.folders import find_folder, sub_folders
from hf_uda.data.readers.listing import name_key
from hf_uda.data.splits import FewShotLists
from hf_uda.data.task import AdaptationTask
from hf_uda.errors import InputError, some, suggestion

Pair = tuple[str, str]


class Place(NamedTuple):
    """An input, and the rows of it that make up a domain."""

    data: Any
    picks: dict[str, str | None]

    def options(self, role: str) -> dict[str, Any]:
        return {f"{role}_{pick}": value for pick, value in self.picks.items()}


@dataclass(frozen=True)
class BenchmarkData:
    """Domains that share one input, told apart by a folder or a domain column.

    Attributes:
        domains: Each domain's spellings. The first is its name here; the last is the Hub's.
    """

    title: str
    domains: tuple[tuple[str, ...], ...]
    hub_id: str | None = None
    paper_tasks: tuple[Pair, ...] = ()
    metric: str = "accuracy"
    lists: FewShotLists | None = None

    @property
    def tasks(self) -> list[Pair]:
        return list(self.paper_tasks or permutations((names[0] for names in self.domains), 2))  # type: ignore[arg-type]

    def spellings(self, domain: str) -> tuple[str, ...]:
        for names in self.domains:
            if name_key(domain) in map(name_key, names):
                return names
        known = [names[0] for names in self.domains]
        raise InputError(f"{self.title} has no domain {domain!r}; it has {some(known)}.")

    def parse_task(self, text: str) -> Pair:
        source, colon, target = text.partition(":")
        if not colon:
            raise InputError(
                f"The task {text!r} must be SOURCE:TARGET, such as {':'.join(self.tasks[0])}."
            )
        return self.spellings(source)[0], self.spellings(target)[0]

    def root(self, data_dir: str | None) -> str:
        if data_dir is None and self.hub_id is None:
            raise InputError(f"{self.title} is not on the Hub. Give its folder with --data_dir.")
        return str(data_dir or self.hub_id)

    def place(self, domain: str, data_dir: str | None) -> Place:
        names = self.spellings(domain)
        folder = find_folder(Path(data_dir).expanduser(), names) if data_dir else None
        return Place(self.root(data_dir), {"domain": folder.name if folder else names[-1]})

    def load(self, pair: Pair, data_dir: str | None, **options: Any) -> AdaptationTask:
        source, target = (self.place(domain, data_dir) for domain in pair)
        picks = source.options("source") | target.options("target")
        return self.titled(load_task(source.data, target.data, **picks | options), pair)

    def load_few_shot(
        self, pair: Pair, data_dir: str | None, shots: int, splits_dir: str | None, **options: Any
    ) -> tuple[AdaptationTask, Dataset | None]:
        """The task and its validation images, by the standard lists where there are any."""
        if self.lists is None:
            return self.load(pair, data_dir, shots=shots, **options), None
        if data_dir is None and not self.lists.hub_has_names:
            raise InputError(
                f"The standard lists name the files of {self.title}'s own archive. Give "
                "its folder with --data_dir."
            )
        source, target = (self.spellings(domain) for domain in pair)
        parts = self.lists.read(source, target, shots, self.root(data_dir), splits_dir)
        validation = parts.pop("validation")
        return self.titled(load_task(**parts, **options), pair), validation

    def titled(self, task: AdaptationTask, pair: Pair) -> AdaptationTask:
        """A public data set may be named in a card even when it is read from a folder."""
        domains = {role: pair[0] if role == "source" else pair[1] for role in task.origins}
        origins = {
            role: [origin | {"title": self.title, "domain": domains[role]} for origin in found]
            for role, found in task.origins.items()
        }
        return replace(task, origins=origins)


class UserData(BenchmarkData):
    """A user's own folder of domains, whose names stay out of cards."""

    def titled(self, task: AdaptationTask, pair: Pair) -> AdaptationTask:
        return task

    def root(self, data_dir: str | None) -> str:
        return self.title


class VisDA(BenchmarkData):
    """Its domains are its splits."""

    def place(self, domain: str, data_dir: str | None) -> Place:
        return Place(self.root(data_dir), {"split": self.spellings(domain)[-1]})


@dataclass(frozen=True)
class Digits(BenchmarkData):
    """Trained on the training splits and scored on the target's test split."""

    hub_ids: dict[str, str] = field(default_factory=dict)

    def place(self, domain: str, data_dir: str | None, split: str = "train") -> Place:
        name = domain.removesuffix("_full")
        picks = {"split": split, "config": "cropped_digits" if name == "svhn" else None}
        if data_dir is None:
            return Place(self.hub_ids[name], picks)
        folder = find_folder(Path(data_dir).expanduser(), (name,))
        if folder is None:
            raise InputError(f"{data_dir} has no folder named {name}.")
        if (original := folder / f"{split}_32x32.mat").exists():
            return Place({split: _read_svhn(original)}, picks)
        return Place(folder, picks)

    def load(self, pair: Pair, data_dir: str | None, **options: Any) -> AdaptationTask:
        test = self.place(pair[1], data_dir, "test")
        task = super().load(pair, data_dir, eval=test.data, **test.options("eval") | options)
        if set(pair) == {"mnist", "usps"}:
            for role, domain in zip(("source", "target"), pair, strict=True):
                order = generator(options["seed"], domain).permutation(len(task.roles[role]))
                task = task.select(role, order[: 2000 if domain == "mnist" else 1800])
                task.origins[role][0]["sampled"] = True
        return task


def _read_svhn(file: Path) -> Dataset:
    """SVHN's own files are MATLAB arrays, in which the digit 0 has label 10."""
    arrays = loadmat(file)
    images = [as_png(Image.fromarray(image)) for image in np.moveaxis(arrays["X"], 3, 0)]
    return Dataset.from_dict({"image": images, "label": (arrays["y"].ravel() % 10).tolist()})


def _names(*domains: str) -> tuple[tuple[str, ...], ...]:
    return tuple(tuple(domain.split("|")) for domain in domains)


def _pairs(text: str) -> tuple[Pair, ...]:
    return tuple((task.partition(":")[0], task.partition(":")[2]) for task in text.split())


DATASETS: dict[str, BenchmarkData] = {
    "office31": BenchmarkData(
        "Office-31",
        _names("amazon", "dslr", "webcam"),
        paper_tasks=_pairs(
            "amazon:webcam dslr:webcam webcam:dslr amazon:dslr dslr:amazon webcam:amazon"
        ),
        lists=FewShotLists("office", "office31"),
    ),
    "office_home": BenchmarkData(
        "Office-Home",
        _names("Art", "Clipart", "Product", "Real|RealWorld|Real World"),
        hub_id="flwrlabs/office-home",
        lists=FewShotLists("office_home", "office_home"),
    ),
    "domainnet": BenchmarkData(
        "DomainNet",
        _names("clipart", "painting", "real", "sketch"),
        hub_id="wltjr1007/DomainNet",
        paper_tasks=_pairs(
            "real:clipart real:painting painting:clipart clipart:sketch sketch:painting "
            "real:sketch painting:real"
        ),
        lists=FewShotLists("multi", "domainnet126", hub_has_names=True),
    ),
    "pacs": BenchmarkData(
        "PACS", _names("photo", "art_painting", "cartoon", "sketch"), hub_id="flwrlabs/pacs"
    ),
    "visda": VisDA(
        "VisDA-2017",
        _names("synthetic|train", "real|validation"),
        paper_tasks=_pairs("synthetic:real"),
        metric="mean_class_accuracy",
    ),
    "digits": Digits(
        "Digits",
        _names("svhn", "mnist", "usps", "mnist_full", "usps_full"),
        paper_tasks=_pairs("svhn:mnist mnist:usps mnist_full:usps_full usps:mnist"),
        hub_ids={"mnist": "ylecun/mnist", "usps": "flwrlabs/usps", "svhn": "ufldl-stanford/svhn"},
    ),
}


def registered_name(name: str) -> str | None:
    plain = name.lower().replace("-", "").replace("_", "")
    return next((key for key in DATASETS if key.replace("_", "") == plain), None)


def get_dataset(name: str) -> BenchmarkData:
    """A registered data set, or a folder with one sub-folder per domain."""
    if key := registered_name(name):
        return DATASETS[key]
    folder = Path(name).expanduser()
    if not folder.is_dir():
        raise InputError(
            f"Unknown data set {name!r}: it is not a folder or one of "
            f"{', '.join(DATASETS)}.{suggestion(name, DATASETS)}"
        )
    domains = [(child.name,) for child in sub_folders(folder)]
    if len(domains) < 2:
        raise InputError(f"{name} needs one sub-folder for each of two or more domains.")
    return UserData(str(folder), tuple(domains))
