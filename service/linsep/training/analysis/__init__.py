"""Verdicts and diagnostics: everything besides the fit that a document needs a solver or a proof for."""
