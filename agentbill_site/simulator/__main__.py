from agentbill_site.simulator.cli import main

main()
