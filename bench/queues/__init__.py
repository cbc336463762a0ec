"""The queues and the server, beside ONNX Runtime."""
