"""Speed and memory of `find`, `trace`, `ablate` and `steer`: python -m benchmarks.subjects"""

import argparse
import tempfile
import time
from pathlib import Path

import topicscope
from benchmarks.harness import peak_gigabytes, print_table


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", nargs="?", default="gpt2")
    model = parser.parse_args(arguments).model
    with tempfile.TemporaryDirectory() as folder:
        warehouse = topicscope.Warehouse(Path(folder, "none.duckdb"))
        steps = {
            "Imports and loading": lambda: warehouse._probe(model, None).decoder,
            "First `find`": lambda: warehouse.find(model, "oxygen hydrogen"),
            "Later `find`": lambda: warehouse.find(model, "court judge"),
            "First `trace`": lambda: warehouse.trace(model, "The city was destroyed by a powerful"),
            "Later `trace`": lambda: warehouse.trace(model, "She treated the infection with"),
            "`ablate`, on its own text": lambda: warehouse.ablate(model, "oxygen hydrogen"),
            "`steer`": lambda: warehouse.steer(model, "Yesterday I", toward="oxygen hydrogen"),
        }
        rows = []
        for name, step in steps.items():
            started, cpu_started = time.perf_counter(), time.process_time()
            step()
            seconds = time.perf_counter() - started, time.process_time() - cpu_started
            rows.append([name, *(f"{each:.1f}" for each in (*seconds, peak_gigabytes()))])
    print_table(["Step", "Seconds", "CPU seconds", "Peak GB so far"], rows)


if __name__ == "__main__":
    main()
