"""Every speed figure. `python -m benchmarks.speed --help` lists the sections."""
