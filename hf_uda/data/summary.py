"""A task's summary as text."""

from typing import Any

_ROWS_SHOWN = 40
_SKIPPED_SHOWN = 10


def format_summary(summary: dict[str, Any], complete: bool = False) -> str:
    """Counts by class and role, then the skipped files. Long lists are cut unless `complete`."""
    classes, skipped = summary["classes"], summary["skipped"]
    roles = [role for role in ("source", "target", "target_labeled", "eval") if role in summary]
    shown = classes if complete else classes[:_ROWS_SHOWN]
    rows = [[f"{len(classes)} classes", *roles]]
    rows += [
        [_printable(name), *(summary[role]["per_class"].get(name, "-") for role in roles)]
        for name in shown
    ]
    if len(shown) < len(classes):
        rows.append([f"({len(classes) - len(shown)} more)", *[""] * len(roles)])
    rows.append(
        [
            "(no label)",
            *(summary[role]["images"] - summary[role]["labeled"] or "-" for role in roles),
        ]
    )
    rows.append(["(all)", *(summary[role]["images"] for role in roles)])
    width = max(len(row[0]) for row in rows)
    lines = [
        name.ljust(width)
        + "".join(str(n).rjust(len(role) + 4) for n, role in zip(counts, roles, strict=True))
        for name, *counts in rows
    ]
    return "\n".join([*lines, *format_skipped(skipped, complete)])


def format_skipped(skipped: list[dict[str, str]], complete: bool = False) -> list[str]:
    shown = skipped if complete else skipped[:_SKIPPED_SHOWN]
    lines = [
        _printable(f"Skipped {item['role']} {item['path']}: {item['reason']}") for item in shown
    ]
    if len(shown) < len(skipped):
        lines.append(f"Skipped {len(skipped) - len(shown)} more files.")
    return lines


def _printable(text: str) -> str:
    """A name must not move the cursor or change the terminal's state."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)
