from mklbench.cli import main

main()
