"""Where the table lies among the cells of a text file or a sheet, and what its header is.

`tabulate` takes the steps in turn: `spanning` merges a header of two lines, `rectangle` cuts away
titles and margins, `header` judges the first line, and `totals` the last.
"""
