"""The keeper: the one function that can decrypt the tokens of connections."""
