"""The function behind the HTTP API. It translates HTTP, JSON-RPC and HTML, and holds no rules.

Every route is a function under `@routes.add(method, path)`, and that is all that a new one needs. It goes in:

    /v1/…                     rest/<subject>.py
    a page, or a form's POST  pages/<subject>.py
    /mcp, /agents/…/mcp       mcp/endpoint.py, which also lists MCP's methods
    /.well-known/…            oauth.py
    /oauth/…                  oauth_server.py

rest/ and pages/ share their subjects: skills, runs (with approvals), people (with keys and grants), taught, and
administration (secrets, autonomy, MCP servers, the audit log).
"""
