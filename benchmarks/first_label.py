"""Seconds until the demo prints its first label, with GPT-2 downloaded already.

python -m benchmarks.first_label
"""

import os
import subprocess
import sys
import tempfile
import time
from itertools import takewhile
from pathlib import Path

from benchmarks.harness import print_table


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        environment = os.environ | {"NUMBA_CACHE_DIR": folder}
        rows = [
            [name, f"{_seconds(Path(folder, f'{index}.duckdb'), environment):.0f}"]
            for index, name in enumerate(["Not compiled yet", "Compiled"])
        ]
    print_table(["Kernels", "Seconds from the start of the command"], rows)


def _seconds(warehouse: Path, environment: dict[str, str]) -> float:
    command = [sys.executable, "-m", "topicscope", "demo", "-w", warehouse]
    started = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=environment) as demo:
        assert demo.stdout
        print(*takewhile(str.strip, demo.stdout), sep="")
        demo.kill()
    return time.perf_counter() - started


if __name__ == "__main__":
    main()
