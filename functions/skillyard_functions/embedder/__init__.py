"""The function that runs the embedding model, for search by meaning."""

import os

# The libraries read these as they are imported. ONNX Runtime would otherwise report its use to its makers.
os.environ.update(ORT_DISABLE_TELEMETRY="1", OPENBLAS_NUM_THREADS="1")
