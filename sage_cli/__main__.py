from sage_cli.main import main

main()
