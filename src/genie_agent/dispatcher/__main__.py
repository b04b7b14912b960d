from genie_agent.core.trust import PUBLIC, TRUSTED
from genie_agent.daemon.run import run_daemon


def main() -> None:
    run_daemon("dispatcher", tiers=(PUBLIC, TRUSTED))


if __name__ == "__main__":
    main()
