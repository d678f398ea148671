"""Turns the results of `training` into documents and notes. It solves nothing."""
