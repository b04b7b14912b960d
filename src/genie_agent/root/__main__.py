from genie_agent.daemon.run import run_daemon


def main() -> None:
    run_daemon("root")


if __name__ == "__main__":
    main()
