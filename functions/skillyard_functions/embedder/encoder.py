"""Turns text into vectors with a sentence-embedding model in ONNX, and compares vectors."""

import hashlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
from tokenizers import Tokenizer, Truncation

from skillyard_core.catalog.meaning.wire import MODEL_FILE, SCALE, TOKENIZER_FILE

_TOKENS = 128

Matrix = Any  # a vector of length 1 in each row


class Encoder:
    def __init__(self, folder: Path) -> None:
        weights, vocabulary = (folder / MODEL_FILE).read_bytes(), (folder / TOKENIZER_FILE).read_bytes()
        digest = hashlib.sha256(weights)
        digest.update(vocabulary)
        self.model = digest.hexdigest()[:16]
        tokenizer = Tokenizer.from_str(vocabulary.decode())
        tokenizer.padding, tokenizer.truncation = None, Truncation(max_length=_TOKENS)
        self._tokenizer = tokenizer.compile()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = options.inter_op_num_threads = 1  # the function has one core
        self._session = onnxruntime.InferenceSession(weights, options, providers=["CPUExecutionProvider"])
        self._inputs = [each.name for each in self._session.get_inputs()]

    def vector(self, text: str) -> bytes:
        """The mean of the tokens' vectors.

        Each text runs alone: a quantized model scales a batch as a whole, so a vector would depend on its neighbours.
        """
        ids = np.array([self._tokenizer.encode(text).ids], dtype=np.int64)
        given = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        output = self._session.run(None, {name: given[name] for name in self._inputs})[0][0]
        mean = np.atleast_2d(output).mean(axis=0)  # some models have pooled already
        return bytes(np.rint(mean * 127 / np.abs(mean).max()).astype(np.int8).tobytes())


def matrix(vectors: Sequence[bytes], width: int) -> Matrix:
    rows = np.frombuffer(b"".join(vectors), dtype=np.int8).reshape(len(vectors), width).astype(np.float32)
    rows /= np.linalg.norm(rows, axis=1, keepdims=True)
    return rows


def nearness(query: bytes, rows: Matrix) -> list[int]:
    """Each row's cosine with the query, in `SCALE`ths."""
    found: list[int] = np.rint(rows @ matrix([query], len(query))[0] * SCALE).astype(int).tolist()
    return found
