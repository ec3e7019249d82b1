"""`## Skill:` blocks in Markdown, which the router renders."""
