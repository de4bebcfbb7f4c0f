"""The leaderboard: a finished study that ships with a plugin, and newcomers ranked among it.

board         What a leaderboard plugin is, and which of its stored units still hold.
kind          The kind of study that fits what a board lacks, and reports on all together.
placing       Showing a board as it is, and preparing a newcomer's study.
refresh       Running that study for the board's own methods, and packing its units into the board.
standings     A folder's own units among the board's, which `ranks` then ranks and tests.
sentences, tables, figures    What is shown, which `views` lays out for the report and the terminal.
units         What a board keeps of a record.
early_boards  The folders that mklbench 0.2.0 wrote.
"""
