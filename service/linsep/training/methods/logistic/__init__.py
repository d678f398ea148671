"""`method=logistic`: binary and multinomial logistic regression."""
