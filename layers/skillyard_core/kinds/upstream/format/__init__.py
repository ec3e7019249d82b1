"""Reads what a server and an API both have in `config/skills.yaml`."""
