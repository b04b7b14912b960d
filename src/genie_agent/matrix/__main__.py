import sys
from types import ModuleType

from genie_agent.daemon.run import run_daemon


def main() -> None:
    # Importing any part of nio loads its clients too, which go unused here and cost 2 MiB.
    sys.modules["nio.client"] = ModuleType("nio.client")
    run_daemon("matrix")


if __name__ == "__main__":
    main()
