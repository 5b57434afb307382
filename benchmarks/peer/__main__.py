"""`python -m benchmarks.peer NAME [flags]` runs a script of this folder among the peers."""

import subprocess
import sys

from benchmarks import peer

if len(sys.argv) < 2:
    raise SystemExit(__doc__)
command = [peer.python(), "-m", f"benchmarks.peer.{sys.argv[1]}", *sys.argv[2:]]
raise SystemExit(subprocess.run(command, check=False).returncode)
