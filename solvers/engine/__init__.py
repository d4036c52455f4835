"""The solver `auto`: Newton models of the rows, with penalties and constraints kept exact."""
