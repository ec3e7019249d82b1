"""Reads `config/skills.yaml`."""
