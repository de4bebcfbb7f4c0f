"""The leaderboard: a finished study that ships with a plugin, and newcomers ranked among it.

What is stored, and what is run:

- `board`: what a leaderboard plugin is, and which of its stored units still hold.
- `units`: what a board keeps of a record.
- `kind`: the kind of study that fits what a board lacks, and reports on all together.
- `choosing`: the datasets that some tracks, suites and names stand for.
- `placing`: shows a board as it is, or prepares a newcomer's study.
- `refresh`: runs that study for the board's own methods, and packs its units into the board.

What is reported:

- `standings`: a folder's own units among the board's, which `ranks` then ranks and tests.
- `verdicts`: the answers to the board's questions, their checks, and what to use on each track.
- `sentences`, `tables` and `figures`, which `views` lays out for the report and the terminal.
- `glance`: the terminal's table, stored so that it prints at once.
- `early_boards`: opens the folders that mklbench 0.2.0 wrote.
"""
