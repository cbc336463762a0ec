"""Calibrated fixed point beside the peers' int8: accuracy on real data, and speed."""
