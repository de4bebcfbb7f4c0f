"""The guards against ids, leaks and subjects, which files and Python objects both go through.

Each way in shows its tables as a `table.ViewTable`, and what the user said of their columns as
`choices.Choices`. Then:

1. `clusters.subject_role` finds a column that says whose each row is.
2. `screening.screen` leaves out ids (`ids`), free text and copies of the target (`leaks`).
3. `clusters.linking_columns` names the columns whose rows stay on one side of every split.
4. `clusters.refuse_subjects` stops at a column that only looks like a subject (`subjects`).
"""
