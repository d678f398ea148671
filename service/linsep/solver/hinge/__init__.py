"""The hinge loss in floating point. HiGHS solves the linear program, in `working_set`.

In call order: `columns` selects the rows and features. `heavy_tails` and `collinearity` choose the coordinates. For a
large program, `band` or `central_path` estimates the optimal basis. `working_set` solves from there, and if that fails
`pivoting` takes over. `least_norm` chooses among optimal solutions.
"""
