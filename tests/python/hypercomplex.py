"""Quaternions in NumPy, by way of their 2 x 2 complex matrices."""

import numpy as np


def to_matrices(q):
    upper, lower = q[..., 0] + 1j * q[..., 1], q[..., 2] + 1j * q[..., 3]
    return np.stack([upper, lower, -lower.conj(), upper.conj()], -1).reshape(*q.shape[:-1], 2, 2)


def from_matrices(m):
    upper, lower = m[..., 0, 0], m[..., 0, 1]
    return np.stack([upper.real, upper.imag, lower.real, lower.imag], -1)


def multiply(a, b):
    return from_matrices(to_matrices(a) @ to_matrices(b))


def divide(a, b):
    return from_matrices(to_matrices(a) @ np.linalg.inv(to_matrices(b)))


def matmul(a, b):
    return multiply(a[..., None, :], b[..., None, :, :, :]).sum(-3)


def exp(q):
    values, vectors = np.linalg.eig(to_matrices(q))
    return from_matrices(vectors * np.exp(values)[..., None, :] @ np.linalg.inv(vectors))
