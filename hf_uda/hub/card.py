"""The model card: only what the run measured, and nothing that names the user's files."""

import json
import re
import shlex
from importlib.resources import files
from pathlib import Path
from typing import Any

import jinja2
from huggingface_hub import EvalResult, ModelCardData

from hf_uda.evaluation.scoring import METRIC_NAMES
from hf_uda.evaluation.verdict import baseline_name
from hf_uda.markdown import as_text
from hf_uda.models.checkpoints import CODE_FILE
from hf_uda.run_folder import CARD_FILE

MODEL_PLACEHOLDER = "<model>"
# Identifiers that the Hub's metadata accepts. Any other licence is linked as "other".
_HUB_LICENCES = """apache-2.0 mit bsd-2-clause bsd-3-clause cc0-1.0 cc-by-4.0 cc-by-sa-4.0
    cc-by-nc-4.0 cc-by-nc-sa-4.0 gpl-3.0 lgpl-3.0 agpl-3.0 apple-amlr""".split()
_ROLE_NAMES = {
    "source": "Source",
    "target": "Target",
    "target_labeled": "Labelled target",
    "eval": "Evaluation",
}
_CLASSES_SHOWN = 100


def write_card(results: dict[str, Any], folder: Path) -> None:
    """Write the card for the export in `folder`."""
    remote_code = (folder / CODE_FILE).exists()
    environment = jinja2.Environment(
        undefined=jinja2.StrictUndefined, trim_blocks=True, keep_trailing_newline=True
    )
    environment.filters["text"] = as_text
    card = environment.from_string(_template()).render(
        results=results,
        metadata=_metadata(results, remote_code).to_yaml(line_break="\n"),
        remote_code=remote_code,
        model=MODEL_PLACEHOLDER,
        base=results["model_hub_id"] or results["architecture"],
        baseline_name=baseline_name(results),
        metric_names=METRIC_NAMES,
        domains=[
            (_ROLE_NAMES[role], _domain(results, role), data["images"])
            for role, data in results["data"].items()
        ],
        classes_shown=_CLASSES_SHOWN,
        command=_command(results),
    )
    (folder / CARD_FILE).write_text(card, encoding="utf-8")


def _template() -> str:
    packaged = files(__package__).joinpath("template.md")
    in_checkout = Path(__file__).parents[2] / "model_cards" / "template.md"
    return (packaged if packaged.is_file() else in_checkout).read_text(encoding="utf-8")


def _public_name(origin: dict[str, Any]) -> str | None:
    name = origin.get("title") or origin["hub_id"]
    details = ", ".join(filter(None, (origin["domain"], origin["split"])))
    return name and (f"{name} ({details})" if details else name)


def _domain(results: dict[str, Any], role: str) -> str:
    if role == "target_labeled" and results["shots"]:
        return f"{results['shots']} per class, drawn from the target"
    return "; ".join(
        _public_name(origin) or "local data" for origin in results["data"][role]["origins"]
    )


def _metadata(results: dict[str, Any], remote_code: bool) -> ModelCardData:
    origins = [origin for data in results["data"].values() for origin in data["origins"]]
    scored = results["data"][results["scored_on"]]["origins"][0]
    measured = [
        EvalResult(
            task_type="image-classification",
            dataset_type=scored["hub_id"] or "local",
            dataset_name=_public_name(scored) or "Target domain",
            dataset_split=scored["split"],
            metric_type=metric,
            metric_name=name,
            metric_value=round(results["metrics"][metric], 6),
        )
        for metric, name in (METRIC_NAMES.items() if results["metrics"] else ())
    ]
    licence, base = results["model_licence"], results["model_hub_id"]
    terms = {"license": licence} if licence in _HUB_LICENCES else {}
    if licence and base and not terms:
        slug = re.sub(r"[^a-z0-9.]+", "-", licence.lower())
        terms = {
            "license": "other",
            "license_name": slug,
            "license_link": f"https://huggingface.co/{base}",
        }
    return ModelCardData(
        base_model=base,
        pipeline_tag="image-classification",
        library_name="transformers",
        datasets=sorted({origin["hub_id"] for origin in origins} - {None}) or None,
        tags=["domain-adaptation", "hf-uda", results["method"], *([] if remote_code else ["timm"])],
        metrics=list(METRIC_NAMES) if measured else None,
        model_name=f"{results['architecture']}-{results['method']}",
        eval_results=measured or None,
        **terms,
    )


def _command(results: dict[str, Any]) -> str:
    """The command that repeats the run, with placeholders for local inputs."""
    parts = []
    for role, data in results["data"].items():
        for origin in data["origins"]:
            parts.append(f"--{role} {_word(origin['hub_id']) if origin['hub_id'] else f'<{role}>'}")
    parts.append(
        f"--model {'<base_model>' if results['model_is_local'] else _word(results['model'])}"
    )
    flags = {"method": results["method"], "shots": results["shots"]} | results["flags"]
    for name, value in (flags | results["data_flags"]).items():
        role = name.rpartition("_")[0]
        local = role in results["data"] and not all(
            o["hub_id"] for o in results["data"][role]["origins"]
        )
        # A local domain is a folder's name, and `image_root` is a path.
        hidden = name == "image_root" or (local and name.endswith(("_domain", "_config")))
        for item in value if isinstance(value, list) else [value]:
            if item is not None:
                parts.append(f"--{name} {f'<{name}>' if hidden else _word(item)}")
    return " \\\n  ".join(["hf-uda adapt", *parts, "--output_dir run"])


def _word(value: object) -> str:
    text = value if isinstance(value, str) else json.dumps(value)
    # On one line, so that it cannot close the code block around it.
    return shlex.quote(" ".join(text.splitlines()))
