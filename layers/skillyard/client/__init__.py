"""A client for a deployment's REST API. Answers are the API's own JSON, as typed dictionaries."""

from skillyard.client._client import Client
from skillyard.client._http import ApiError, ClientError, Listing, Page, Unreachable
from skillyard.client._shapes import (
    Approval,
    AuditRecord,
    IssuedKey,
    Key,
    Me,
    Person,
    Question,
    Result,
    ReviewedRun,
    Run,
    Scores,
    Secret,
    Server,
    Skill,
)

__all__ = [
    "ApiError",
    "Approval",
    "AuditRecord",
    "Client",
    "ClientError",
    "IssuedKey",
    "Key",
    "Listing",
    "Me",
    "Page",
    "Person",
    "Question",
    "Result",
    "ReviewedRun",
    "Run",
    "Scores",
    "Secret",
    "Server",
    "Skill",
    "Unreachable",
]
