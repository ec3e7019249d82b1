"""Telling channels that a call waits, or has ended."""
