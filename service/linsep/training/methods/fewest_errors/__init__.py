"""`method=fewest-errors`: the solver searches, `proof` checks its bound, and the margin is then maximized."""
