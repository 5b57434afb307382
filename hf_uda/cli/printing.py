"""What a finished run prints."""

from pathlib import Path
from typing import Any

from hf_uda.console import is_main_process
from hf_uda.evaluation.verdict import verdict


def print_outcome(results: dict[str, Any], output_dir: str) -> None:
    if not is_main_process():
        return
    _, answer, evidence = verdict(results)
    print(f"Did adapting help? {answer}\n{evidence}")
    print(f"The model, predictions.csv and results.json are in {output_dir}.")
    if (report := Path(output_dir).expanduser() / "report.html").exists():
        print(f"Open {report} for the evidence.")
