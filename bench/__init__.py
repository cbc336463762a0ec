"""Ridgeline beside ONNX Runtime and OpenVINO. Run `python -m bench` from the repository root."""

import os

# A benchmark should not report usage to its peers' makers. This is read when ONNX Runtime loads.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
# NumPy's own threads spin for a while after its import, on the cores where a model is loading.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
