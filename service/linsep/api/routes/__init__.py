"""The routes. Those that take data read their own bodies, which `api.openapi` describes.

A route's name, by default its function's, is its operation id. Generated clients use it, so it must not change.
"""
