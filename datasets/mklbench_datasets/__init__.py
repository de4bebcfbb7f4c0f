"""The built-in datasets. They use only the public API, and load like any other plugin."""

from pathlib import Path

BOARD = Path(__file__).with_name("board")  # the leaderboard's stored results
