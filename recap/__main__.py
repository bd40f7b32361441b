from recap.cli.main import main

main()
