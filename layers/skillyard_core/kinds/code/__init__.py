"""Code skills: a manifest and a handler, run in a function of their own."""
