"""Flags made from dataclasses. Only those that the user gave are passed on."""

import argparse
import dataclasses
import typing
from collections.abc import Collection, Sequence
from typing import Any, NoReturn


def boolean(text: str) -> bool:
    if text.lower() not in ("true", "yes", "1", "false", "no", "0"):
        raise argparse.ArgumentTypeError(f"{text!r} is neither true nor false")
    return text.lower() in ("true", "yes", "1")


class Parser(argparse.ArgumentParser):
    def __init__(self, **options: Any) -> None:
        usage = f"{options['prog']} [options]" if " " in options["prog"] else None
        super().__init__(
            allow_abbrev=False, argument_default=argparse.SUPPRESS, usage=usage, **options
        )
        self._fields: set[str] = set()

    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: {message}. See `{self.prog} --help`.\n")

    def flags(self, arguments: Sequence[str]) -> dict[str, Any]:
        return vars(self.parse_args(arguments))

    def add_fields(
        self,
        title: str,
        cls: type,
        only: Collection[str] | None = None,
        hidden: Collection[str] = (),
    ) -> None:
        """Add a flag for each field that has none yet. Hidden ones are parsed but not listed."""
        group, hints = self.add_argument_group(title), typing.get_type_hints(cls)
        for item in dataclasses.fields(cls):
            name = item.name
            if not item.init or name in self._fields or (only is not None and name not in only):
                continue
            self._fields.add(name)
            text = " ".join(item.metadata.get("help", "").split()).replace("%", "%%")
            if item.default not in (None, False, dataclasses.MISSING) and "efault" not in text:
                text += f" Default: {item.default}."
            options: dict[str, Any] = _reading(hints[name]) | {
                "help": argparse.SUPPRESS if name in hidden else text
            }
            if choices := item.metadata.get("choices"):
                options["metavar"] = "|".join(map(str, choices))
            if name == "resume_from_checkpoint":
                options |= {"nargs": "?", "const": "true"}
            group.add_argument(f"--{name}", **options)
            if item.default is True:
                group.add_argument(
                    f"--no_{name}", dest=name, action="store_false", help=argparse.SUPPRESS
                )

    def add_inputs(self, needs_source: bool = True) -> None:
        self.add_argument(
            "--source",
            required=needs_source,
            action="extend",
            nargs="+",
            help="Labelled images: a folder, list, archive, parquet file or Hub id. May "
            "be repeated.",
        )
        self.add_argument("--target", required=True, help="The images to adapt to.")
        self.add_argument("--target_labeled", help="A few labelled target images to train on.")
        self.add_argument(
            "--eval", help="Labelled target images to score on, in place of the target."
        )


def _reading(hint: Any) -> dict[str, Any]:
    kinds = (hint, *typing.get_args(hint))
    if str in kinds and hint != list[str]:
        return {"metavar": "TEXT"}
    if bool in kinds:
        return {"type": boolean, "nargs": "?", "const": True, "metavar": "BOOL"}
    if list[str] in kinds:
        return {"action": "append", "metavar": "TEXT"}
    number = next((kind for kind in (float, int) if kind in kinds), None)
    return {"type": number, "metavar": "N"} if number else {"metavar": "TEXT"}
