"""The pool of worker processes, which run the operations under a time limit and a memory limit."""
