name: upstreams
description: Calls the MCP servers of the tests.
pinned_skills: ["everything__*", "shelf__*", "time__*", "till__*", "odd__*"]
