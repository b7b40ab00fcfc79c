from physrc.cli.main import main

main()
