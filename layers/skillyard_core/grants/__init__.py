"""Skillyard as the OAuth server of its agents: MCP clients, and what people have granted them."""
