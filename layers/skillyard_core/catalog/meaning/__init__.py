"""Search by meaning. Only a deployment with `search.semantic` imports any of it."""
