"""What MCP servers and APIs share: a system outside, whose tools become skills behind one function."""
