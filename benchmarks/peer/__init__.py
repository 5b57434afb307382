"""Other libraries, installed from PyPI into an environment of their own.

That environment sees this one's packages behind its own, so both sides run the same torch.
"""

import os
import site
import subprocess
import sys
import venv
from functools import cache
from pathlib import Path

REQUIREMENTS = ("skada==0.6.0", "skorch==1.4.0", "onnx", "onnxruntime")
FOLDER = Path(os.environ.get("HF_UDA_PEER_ENV", Path(__file__).parents[2] / ".venv-peers"))


@cache
def python() -> str:
    program, ready = str(FOLDER / "bin/python"), FOLDER / "ready"
    stamp = repr((REQUIREMENTS, sys.prefix))
    if not ready.exists() or ready.read_text() != stamp:
        venv.create(FOLDER, with_pip=True)
        (own,) = FOLDER.glob("lib/python*/site-packages")
        shared = [f"import site; site.addsitedir({path!r})" for path in site.getsitepackages()]
        (own / "shared.pth").write_text("\n".join(shared) + "\n")
        subprocess.run([program, "-m", "pip", "install", "--quiet", *REQUIREMENTS], check=True)
        ready.write_text(stamp)
    return program
