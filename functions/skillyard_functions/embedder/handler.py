"""The embedder's entry point. It keeps the model and the listed skills' vectors, and nothing of any request."""

import os
from base64 import b64decode, b64encode
from functools import cache, lru_cache
from pathlib import Path

from skillyard_core.aws.clients import Aws, Bucket
from skillyard_core.aws.names import BUCKET_VARIABLE
from skillyard_core.catalog.meaning.store import VectorFiles
from skillyard_core.catalog.meaning.wire import Reply, Request
from skillyard_core.errors import NotFound, Stale, Unavailable
from skillyard_functions.embedder.encoder import Encoder, Matrix, matrix, nearness


def handle(event: Request, _context: object) -> Reply:
    encoder = _encoder()
    vectors = [encoder.vector(text) for text in event.get("texts", ())]
    reply = Reply(model=encoder.model, vectors=[b64encode(vector).decode() for vector in vectors])
    if "query" not in event:
        return reply
    query = encoder.vector(event["query"])
    try:
        listed = _listed(event["file"], len(query))
    except Stale:
        return Reply(model=encoder.model, error="other_model")
    except (NotFound, Unavailable):
        return Reply(model=encoder.model, error="no_file")
    own = matrix([*map(b64decode, event.get("kept", ())), *vectors], len(query))
    reply["nearness"] = nearness(query, listed) + nearness(query, own)
    return reply


@cache
def _encoder() -> Encoder:
    return Encoder(Path(os.environ["LAMBDA_TASK_ROOT"]))


@cache
def _files() -> VectorFiles:
    return VectorFiles(Bucket(Aws(), os.environ[BUCKET_VARIABLE]))


@lru_cache(maxsize=2)  # for a few seconds after a deploy, some routers still name the one before
def _listed(digest: str, width: int) -> Matrix:
    file = _files().find(digest)
    if file is None:
        raise NotFound("The vectors are gone.")
    if file.model != _encoder().model:
        raise Stale("The vectors are another model's.")
    return matrix([vector for _, vector in file.rows], width)
