"""Stores sign-ins in the catalog table, which clears them away some time after they expire."""

from skillyard_core.aws.names import TTL_ATTRIBUTE
from skillyard_core.aws.tables import Address, Tables, decode, delete, encode, put
from skillyard_core.sign_in.model import Session


class SessionStore:
    def __init__(self, tables: Tables) -> None:
        self._tables = tables

    def get(self, token_hash: str) -> Session | None:
        item = self._tables.get(self._address(token_hash))
        return decode(Session, item["data"]) if item else None

    def put(self, session: Session) -> None:
        expiry = int(session.expires_at.timestamp())
        self._tables.commit(put(self._address(session.token_hash), {"data": encode(session), TTL_ATTRIBUTE: expiry}))

    def delete(self, token_hash: str) -> None:
        self._tables.commit(delete(self._address(token_hash)))

    def _address(self, token_hash: str) -> Address:
        return Address(self._tables.catalog, f"SESSION#{token_hash}", "SESSION")
