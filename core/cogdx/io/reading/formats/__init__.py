"""From bytes, JSON or a data frame to a table of cells, whatever the table means."""
