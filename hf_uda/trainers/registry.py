"""The list of methods. The command line, the job and the contract tests all read it."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal, TypeVar

from hf_uda.errors import InputError, suggestion

if TYPE_CHECKING:
    from hf_uda.trainers.base import DomainAdaptationTrainer
    from hf_uda.trainers.config import DomainAdaptationConfig

T = TypeVar("T", bound="type[DomainAdaptationTrainer]")


@dataclass(frozen=True)
class Method:
    name: str
    trainer: "type[DomainAdaptationTrainer]"
    summary: str
    adapts: bool
    target_labels: Literal["unused", "optional", "needed"]
    guarded: bool
    preset: dict[str, Any] = field(default_factory=dict)
    needs_source: bool = True

    def config(self, **flags: Any) -> "DomainAdaptationConfig":
        return self.trainer.config_class(**(self.preset | flags))


METHODS: dict[str, Method] = {}


def register_method(
    name: str,
    *,
    summary: str = "",
    adapts: bool = True,
    target_labels: Literal["unused", "optional", "needed"] = "unused",
    guarded: bool = False,
    needs_source: bool = True,
    preset: dict[str, Any] | None = None,
) -> Callable[[T], T]:
    """A class decorator that makes a trainer available as `method=name`.

    Args:
        name: The method's name.
        summary: One line for `--help` and the model card.
        adapts: Whether it learns from the unlabelled target.
        target_labels: What it does with labelled target images.
        guarded: Whether `adapt` keeps the baseline if the adapted model collapses.
        needs_source: False if it reads only the target, and so can adapt a given classifier.
        preset: Config values that make this method out of a more general trainer.
    """

    def register(trainer: T) -> T:
        if name in METHODS and METHODS[name].trainer.__qualname__ != trainer.__qualname__:
            raise InputError(f"The method name {name!r} is taken.")
        METHODS[name] = Method(
            name, trainer, summary, adapts, target_labels, guarded, preset or {}, needs_source
        )
        return trainer

    return register


def get_method(name: str) -> Method:
    if name not in METHODS:
        raise InputError(
            f"Unknown method {name!r}.{suggestion(name, METHODS)} "
            f"The methods are {', '.join(sorted(METHODS))}."
        )
    return METHODS[name]


def needs_source(name: str) -> InputError:
    able = " or ".join(entry.name for entry in METHODS.values() if not entry.needs_source)
    return InputError(
        f"{name} needs --source. To adapt a trained classifier without one, use --method {able} "
        "and name it with --model."
    )


def method_of(trainer: "DomainAdaptationTrainer") -> Method:
    """The entry that a trainer stands for; one that is not registered goes by its class name."""
    entries = [entry for entry in METHODS.values() if entry.trainer is type(trainer)]

    def differences(entry: Method) -> int:
        return sum(getattr(trainer.args, name) != value for name, value in entry.preset.items())

    unregistered = Method(type(trainer).__name__, type(trainer), "", True, "optional", False)
    return min(entries, key=differences, default=unregistered)
