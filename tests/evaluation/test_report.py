"""The report, and users' text wherever it is written."""

import html
import json
import os
import re
import shutil
import subprocess

import numpy as np
import pyarrow.parquet as pq
import pytest
from huggingface_hub import ModelCard
from hypothesis import given
from hypothesis import strategies as st

import hf_uda
from hf_uda.evaluation.report import Evidence, ModelView, write_report
from hf_uda.markdown import as_text
from tests.support import read_csv, write_folders

NAMES = ("<script>", "a|b", "=1+1", "yes", "{{7*7}} $x^$", "x;=2")


@pytest.fixture(scope="module")
def odd_run(quick, tmp_path_factory):
    root = tmp_path_factory.mktemp("odd")
    pattern = '{name}/"><img src=x onerror=alert({i})>.png'
    source, target = (
        write_folders(root / str(shift), 4, shift, NAMES, pattern) for shift in (0, 5)
    )
    hf_uda.adapt(source, target, root / "run", **quick | {"max_steps": 40})
    return root / "run"


def test_names_stay_text_in_the_card_and_the_csv(odd_run):
    card = ModelCard.load(odd_run / "README.md")
    assert all(name in html.unescape(card.text) for name in NAMES)
    assert "<script>" not in card.content and "a|b" not in card.content
    rows = read_csv(odd_run / "predictions.csv")
    assert not any(cell.startswith("=") for row in rows for cell in row.values())
    assert sum(row["path"].startswith("'=1+1/") for row in rows) == 4
    assert {
        path.split("/")[0]
        for path in pq.read_table(odd_run / "predictions.parquet")["path"].to_pylist()
    } == set(NAMES)


@given(st.text(st.characters(codec="ascii", min_codepoint=32, max_codepoint=126) | st.just("\n")))
def test_escaped_text_holds_no_markup_and_reads_back(text):
    assert not re.search(r"[<>|*`\[\]\\$\n]", as_text(text))
    assert html.unescape(as_text(text)) == text


def test_the_page_in_a_browser(odd_run, tmp_path):
    browser = (
        shutil.which("chromium")
        or shutil.which("chromium-browser")
        or shutil.which("google-chrome")
    )
    if browser is None:
        pytest.skip("Chromium is not installed")
    # A frame lets the test's script look at the page, whose own policy forbids all scripts.
    probe = """<iframe src="%s" width="1100" onload="const d = this.contentDocument;
        document.body.textContent = JSON.stringify({
            text: d.body.innerText,
            scripts: d.scripts.length,
            overflow: d.documentElement.scrollWidth > this.clientWidth,
            images: [...d.images].map(i => i.naturalWidth > 0 && i.src.startsWith('data:')),
        })"></iframe>"""
    (tmp_path / "probe.html").write_text(probe % (odd_run / "report.html").as_uri())
    flags = """--headless --disable-gpu --disable-quic --no-first-run --disable-sync
        --disable-background-networking --disable-component-update
        --allow-file-access-from-files --dump-dom""".split()
    flags += ["--no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0)
    command = [
        browser,
        *flags,
        f"--user-data-dir={tmp_path / 'profile'}",
        (tmp_path / "probe.html").as_uri(),
    ]
    dom = subprocess.run(command, capture_output=True, text=True, timeout=120, check=True).stdout
    page = json.loads(html.unescape(re.search(r"<body>(.*)</body>", dom, re.DOTALL)[1]))
    assert page["text"].startswith("Did adapting help?") and all(
        name in page["text"] for name in NAMES
    )
    assert page["scripts"] == 0 and not page["overflow"]
    assert len(page["images"]) >= 19 and all(page["images"])


@pytest.mark.slow
def test_the_page_does_not_grow_with_the_data(run, tmp_path):
    results, rng, sizes = (
        json.loads((run / "results.json").read_text()),
        np.random.default_rng(0),
        [],
    )
    results["classes"] = [f"class {i}" for i in range(345)]
    for count in (5_000, 50_000):
        labels = rng.integers(345, size=count)
        sample = rng.standard_normal((500, 345)) + 4 * np.eye(345)[labels[:500]]
        guesses = [np.where(rng.random(count) < 0.8, labels, labels[::-1]) for _ in range(2)]
        models = [ModelView(sample, sample[::-1], x, rng.random(count), x) for x in guesses]
        evidence = Evidence(
            *models,
            labels,
            ["a.png"] * count,
            lambda rows: np.zeros((len(rows), 8, 8, 3), np.uint8),
        )
        write_report(results, evidence, tmp_path / "report.html")
        sizes.append((tmp_path / "report.html").stat().st_size)
    assert sizes[1] < 1.3 * sizes[0] < 2e6
    assert "The other 305 classes" in (tmp_path / "report.html").read_text()
