"""Newcomers among the stored results of a board. It takes a package: see studies/leaderboard/."""

from mklbench.studies.leaderboard.kind import BoardStudy

KIND = BoardStudy()
