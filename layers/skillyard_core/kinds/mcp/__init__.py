"""The tools, prompts and resources of MCP servers, reached through a bridge function for each server."""
