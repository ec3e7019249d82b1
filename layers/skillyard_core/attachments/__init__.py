"""The files that calls are given and that results carry."""
