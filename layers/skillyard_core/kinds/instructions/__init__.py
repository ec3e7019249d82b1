"""`SKILL.md` folders, which are loaded as text."""
