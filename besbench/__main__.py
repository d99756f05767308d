from besbench.cli import main

main()
