"""`method=robust`, `perceptron`, `artificial` and `gap`: one linear program for each pair of classes."""
