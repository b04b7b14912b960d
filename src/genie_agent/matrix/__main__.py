from genie_agent.daemon.run import run_daemon


def main() -> None:
    run_daemon("matrix")


if __name__ == "__main__":
    main()
