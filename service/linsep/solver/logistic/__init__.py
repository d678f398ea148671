"""Binary and multinomial logistic regression.

`newton_cg` minimizes the loss of `likelihood` by Newton's method, with conjugate gradients and a `preconditioner`.
`evidence` learns ridge penalties by evidence maximization. `whitening` changes the coordinates of an unregularized
problem whose `spectrum` is singular or ill-conditioned. `dual_ascent` approximates a multinomial fit on sparse rows.
`tables` appends the features of two-dimensional tables on a `grid`, for pairs of columns.
"""
