from genie_agent.cli.main import main

main()
