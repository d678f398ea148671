"""Duplicate and weighted rows: their canonical order, their aggregation, and which are independent observations."""
