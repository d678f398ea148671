"""The maximum-margin hyperplane (hard-margin SVM):  minimize |a * scale|  subject to  g_i >= target_margins_i.

`max_margin` drives the solve. For dense rows, `support_vectors` estimates the active set by the interior point method,
and `wolfe` finishes in `float_arithmetic`. Sparse rows go to `augmented_lagrangian`.
"""
