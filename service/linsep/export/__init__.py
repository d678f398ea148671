"""Models, programs and predictions in other formats: SQL, LP, MPS, JSON and CSV."""
