"""A project with a skill of each kind that the router serves itself."""

from tests.api.yard import PROJECT, code_skill

PROMPTS = """\
## Skill: SearchDatabase

### Description
Looks a phrase up in the archive.

<!-- VALIDATION_METADATA: [
  {"name": "search_query", "description": "The phrase.", "required": true},
  {"name": "limit", "description": "How many rows.", "required": false, "default": 10}
] -->

### Core Instructions
```text
[system]
Look up {{ search_query }} with limit {{ limit }}.
```

## Skill: Interview a guest

<!-- VALIDATION_METADATA: [
  {"name": "guest", "required": true},
  {"name": "brief", "type": "boolean", "default": false}
] -->

### Core Instructions
```text
[system]
You host a radio show.
[user]
Welcome {{ guest }}{% if brief %} in one line{% endif %}.
[assistant]
Good evening.
```
"""
RELEASE = (
    "---\r\nname: release\r\ndescription: Use when cutting a release.\r\nlicense: MIT\r\n---\r\n\r\nTag, then ship.\r\n"
)
LOGO = b"\x89PNG\r\n\x1a\n\xff\xfe"
REGION = {"type": "string", "x-mcp-header": "Region"}

FILES = PROJECT | {
    **code_skill("route", inputs={"region?": REGION, "text": "string?"}),
    "prompts/skills.md": PROMPTS,
    "skills/release/SKILL.md": RELEASE,
    "skills/release/notes/étape 1.md": "Première étape.\n",
    "skills/release/logo.png": LOGO,
}
