"""The backends of `torch.compile` and `tensorplay.compile`."""
