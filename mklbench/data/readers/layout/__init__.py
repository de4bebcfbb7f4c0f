"""Where the table lies among the cells of a text file or a sheet, and what its header is."""
