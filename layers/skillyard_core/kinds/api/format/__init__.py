"""Reads the `apis` of `config/skills.yaml`, and their descriptions."""
