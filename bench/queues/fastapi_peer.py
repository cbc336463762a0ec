"""ONNX Runtime behind FastAPI, for the model $MODEL, with no validation and the fastest JSON."""

import os
from typing import Any

import numpy as np
import onnxruntime  # type: ignore[import-untyped]
import orjson
from fastapi import FastAPI, Request, Response

TYPES = {"FP32": np.float32, "INT64": np.int64}

options = onnxruntime.SessionOptions()
options.intra_op_num_threads = int(os.environ["THREADS"])
session = onnxruntime.InferenceSession(os.environ["MODEL"], options)
names = [output.name for output in session.get_outputs()]
app = FastAPI()


@app.post("/v2/models/model/infer")
async def infer(request: Request) -> Response:
    body = await request.body()
    length = int(request.headers.get("Inference-Header-Content-Length", len(body)))
    is_binary, feeds = length < len(body), {}
    for entry in orjson.loads(body[:length])["inputs"]:
        dtype, shape = TYPES[entry["datatype"]], entry["shape"]
        if is_binary:
            values = np.frombuffer(body, dtype, int(np.prod(shape)), length)
            length += values.nbytes
        else:
            values = np.array(entry["data"], dtype)
        feeds[entry["name"]] = values.reshape(shape)
    results = session.run(names, feeds)
    outputs: list[dict[str, Any]] = [
        {"name": name, "datatype": "FP32", "shape": y.shape}
        | ({"parameters": {"binary_data_size": y.nbytes}} if is_binary else {"data": y.ravel()})
        for name, y in zip(names, results, strict=True)
    ]
    text = orjson.dumps(
        {"model_name": "model", "outputs": outputs}, option=orjson.OPT_SERIALIZE_NUMPY
    )
    if not is_binary:
        return Response(text, media_type="application/json")
    headers = {"Inference-Header-Content-Length": str(len(text))}
    return Response(b"".join([text, *(y.data for y in results)]), headers=headers)
