"""The answer to "did adapting help?", in the words that the terminal and the report share."""

from typing import Any, Literal, NamedTuple

# In place of a method's name, for a classifier as it was before being adapted without a source.
GIVEN_MODEL = "given_model"


class Verdict(NamedTuple):
    tone: Literal["good", "bad", "unknown"]
    answer: str
    evidence: str


def baseline_name(results: dict[str, Any]) -> str:
    names = {"source_target": "source + labelled target", GIVEN_MODEL: "the given model"}
    return names.get((results["baseline"] or {}).get("method", ""), "source only")


def verdict(results: dict[str, Any]) -> Verdict:
    metrics, baseline, name = results["metrics"], results["baseline"], baseline_name(results)
    if results["exported"] == "baseline":
        kept = (
            f" It scores {metrics['accuracy']:.1%} on {metrics['images']:,} images."
            if metrics
            else ""
        )
        return Verdict(
            "bad",
            "No: adapting collapsed, so the baseline was kept.",
            f"After adapting, the classes lacked {results['collapse']['lost_share']:.0%} of the "
            f"images that the baseline was sure they had. The saved model is the {name} one.{kept}",
        )
    if baseline is None:
        scored = (
            metrics and f"Accuracy is {metrics['accuracy']:.1%} on {metrics['images']:,} images."
        )
        return Verdict(
            "unknown",
            "Not compared: no baseline was trained.",
            scored or "There are no labels to score with.",
        )
    if metrics is None:
        collapse = results["collapse"]
        after, before = (run["scores"]["neighbour_agreement"] for run in (results, baseline))
        return Verdict(
            "bad" if collapse["collapsed"] else "unknown",
            "Probably not: the classes collapsed."
            if collapse["collapsed"]
            else "Not measured: the target has no labels.",
            f"As a proxy, agreement between similar images went from {before:.2f} ({name}) to "
            f"{after:.2f}, and {collapse['changed_share']:.0%} of the predictions changed. "
            "To measure accuracy, label some target images and pass them to `hf-uda evaluate`.",
        )
    after, before, paired = (
        metrics["accuracy"],
        baseline["metrics"]["accuracy"],
        results["comparison"],
    )
    evidence = (
        f"Accuracy went from {before:.1%} ({name}) to {after:.1%} ({results['method']}) on "
        f"{metrics['images']:,} images: {paired['fixed']:,} were put right and "
        f"{paired['broken']:,} went wrong."
    )
    points = f"{abs(after - before) * 100:.1f} points"
    if paired["p_value"] >= 0.05:
        return Verdict("unknown", f"No clear difference: {points} is within chance.", evidence)
    if after > before:
        return Verdict("good", f"Yes: adapting gained {points}.", evidence)
    return Verdict("bad", f"No: adapting lost {points}.", evidence)
