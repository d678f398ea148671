"""General linear algebra, in floating-point and rational arithmetic. It has no notion of a classifier."""
