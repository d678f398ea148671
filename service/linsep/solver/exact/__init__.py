"""The fallbacks in rational arithmetic, for problems that are too ill-conditioned for floating point.

`simplex` minimizes the hinge loss, and `wolfe` finds the maximum-margin hyperplane or a common point of the two hulls.
"""
