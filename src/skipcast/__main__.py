from skipcast.cli.main import main

main()
