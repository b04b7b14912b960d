import sys
from importlib.util import find_spec, module_from_spec

from genie_agent.daemon.run import run_daemon


def main() -> None:
    # The package's own file loads all of nio, with aiohttp, for 27 MiB. Its modules need not.
    if spec := find_spec("nio"):
        sys.modules["nio"] = module_from_spec(spec)
    run_daemon("matrix")


if __name__ == "__main__":
    main()
