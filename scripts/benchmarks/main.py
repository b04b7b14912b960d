"""Run through scripts/bench: `main.py install|measure [BENCHMARK]...`."""

import importlib
import sys

from report import print_tables

BENCHMARKS = (
    *("evaluation", "search", "answer", "commands", "turns", "matrix"),
    *("redactor", "inputs", "recall", "prompts", "capacity", "endurance"),
)

if __name__ == "__main__":
    stage, *chosen = sys.argv[1:]
    if unknown := set(chosen) - set(BENCHMARKS):
        sys.exit(f"There is no benchmark {min(unknown)}. Choose from {', '.join(BENCHMARKS)}.")
    modules = [importlib.import_module(name) for name in chosen or BENCHMARKS]
    if stage == "install":
        for module in modules:
            getattr(module, "install", lambda: None)()
    else:
        for module in modules:
            print(f"\n## {module.__name__}")
            print_tables(module.measure())
