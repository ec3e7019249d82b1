"""A client for a deployment's REST API. Answers are the API's own JSON, as typed dictionaries."""

from skillyard_client._client import AsyncClient, Client
from skillyard_client._http import ApiError, ClientError, Unreachable
from skillyard_client._routes import AsyncListing, Listing, Page
from skillyard_client._shapes import (
    Approval,
    AuditRecord,
    DryRun,
    Grant,
    IssuedKey,
    Key,
    Limit,
    Me,
    Person,
    Question,
    Result,
    ReviewedRun,
    Rule,
    Run,
    Scores,
    Secret,
    Server,
    Skill,
)

__all__ = [
    "ApiError",
    "Approval",
    "AsyncClient",
    "AsyncListing",
    "AuditRecord",
    "Client",
    "ClientError",
    "DryRun",
    "Grant",
    "IssuedKey",
    "Key",
    "Limit",
    "Listing",
    "Me",
    "Page",
    "Person",
    "Question",
    "Result",
    "ReviewedRun",
    "Rule",
    "Run",
    "Scores",
    "Secret",
    "Server",
    "Skill",
    "Unreachable",
]
