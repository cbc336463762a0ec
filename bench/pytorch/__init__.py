"""The `ridge` device and the compile backend, beside PyTorch's own."""
