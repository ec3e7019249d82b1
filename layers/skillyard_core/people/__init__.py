"""Administration of people and their keys."""
