"""Column scaling, and the hinge loss in standard form in the scaled coordinates."""
