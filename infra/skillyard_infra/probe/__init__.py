"""The probe: a code skill that every deployment carries, so that `skillyard doctor --smoke` can try a real role."""

from pathlib import Path

from skillyard_core.aws.names import Names
from skillyard_core.kinds.code.model import Code
from skillyard_infra.storage import Storage

# It makes four AWS clients, and CPU follows memory.
CODE = Code(files={"handler.py": Path(__file__).with_name("handler.py")}, memory_mb=512)


def targets(names: Names, storage: Storage) -> dict[str, str]:
    """Gives the environment that tells the handler what it must be denied."""
    return {
        "PROBE_SECRET": f"{names.skill_secrets}skillyard_smoke_other",
        "PROBE_CATALOG": storage.catalog.table_name,
        "PROBE_LEDGER": storage.ledger.table_name,
        "PROBE_PEOPLE": storage.people.table_name,
        "PROBE_BUCKET": storage.bucket.bucket_name,
        "PROBE_FUNCTION": names.platform_function("registrar"),
    }
