"""Run through scripts/bench: `main.py install|measure [BENCHMARK]...`."""

import importlib
import sys

BENCHMARKS = ("turns", "redactor", "inputs", "commands", "matrix", "recall", "capacity")

if __name__ == "__main__":
    stage, *chosen = sys.argv[1:]
    if unknown := set(chosen) - set(BENCHMARKS):
        sys.exit(f"There is no benchmark {min(unknown)}. Choose from {', '.join(BENCHMARKS)}.")
    modules = [importlib.import_module(name) for name in chosen or BENCHMARKS]
    if stage == "install":
        for module in modules:
            getattr(module, "install", lambda: None)()
    else:
        print("| Measure | Genie | Peer | Ratio | Target |\n|---|---|---|---|---|")
        for module in modules:
            print(*module.measure(), sep="\n", flush=True)
