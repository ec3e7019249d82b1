"""Reads `skills.md` files."""
