"""The embedder as the platform calls it, and the files of vectors in the bucket."""

import hashlib
import json
from datetime import datetime

from skillyard_core.aws.clients import Bucket, Lambda
from skillyard_core.aws.names import VECTORS_FOLDER, Names
from skillyard_core.catalog.meaning.wire import Reply, Request, VectorFile
from skillyard_core.errors import Throttled, Unavailable

_ERRORS = {
    "other_model": "The model has changed, and the skills are not yet embedded with the new one.",
    "no_file": "The embedder could not read the skills' vectors.",
}


class Embedder:
    def __init__(self, functions: Lambda, names: Names) -> None:
        self._functions = functions
        self._name = names.platform_function("embedder")

    def ask(self, request: Request, deadline: datetime) -> Reply:
        """Raises `Unavailable` with the reason, however it fails."""
        try:
            invoked = self._functions.invoke(self._name, request, deadline)
        except (Throttled, Unavailable) as error:
            if error.code == "timeout":
                raise Unavailable("The embedder did not answer in time.") from error
            raise Unavailable(f"The embedder could not be invoked ({error.message}).") from error
        if invoked.failed:
            raise Unavailable(f"The embedder failed ({invoked.error_type}).")
        reply: Reply = json.loads(invoked.body)
        if "model" not in reply or "error" in reply:
            raise Unavailable(_ERRORS.get(reply.get("error", ""), "The embedder gave an answer that is not known."))
        return reply


class VectorFiles:
    """Each file is named by its content, so a copy in memory is never out of date."""

    def __init__(self, bucket: Bucket) -> None:
        self._bucket = bucket

    def put(self, file: VectorFile) -> str:
        digest = hashlib.sha256(content := file.dump()).hexdigest()
        self._bucket.put(VECTORS_FOLDER + digest, content)
        return digest

    def find(self, digest: str) -> VectorFile | None:
        """None if the file is gone, or is no longer what was stored."""
        content = self._bucket.find(VECTORS_FOLDER + digest)
        return VectorFile.load(content) if content and hashlib.sha256(content).hexdigest() == digest else None
