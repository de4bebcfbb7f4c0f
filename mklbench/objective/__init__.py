"""Losses, penalties, the problem that they pose, and its certificate."""
