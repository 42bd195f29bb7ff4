from muster.cli.main import main

main(prog_name="muster")
