"""The kind `api`: each operation of an OpenAPI description is a skill."""
