from langgraph_trimemory.cli.main import main

main(prog_name="trimemory")
