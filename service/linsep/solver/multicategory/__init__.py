"""Searches for one linear score for each class that ranks every row's own class first: a *linear machine*.

That is the feasibility problem of the multicategory linear program (Bennett and Mangasarian 1994). The results are
candidates, which `separability/joint.py` certifies.
"""
