"""The recurrent cells that PyTorch expects of every accelerator, and lacks for the host."""

import torch
from torch import Tensor


def biased(gates: Tensor, bias: Tensor | None) -> Tensor:
    return gates if bias is None else gates + bias


def lstm_cell(
    inputs: Tensor,
    hidden: Tensor,
    cell: Tensor,
    input_bias: Tensor | None = None,
    hidden_bias: Tensor | None = None,
) -> tuple[Tensor, Tensor, Tensor]:
    gates = biased(inputs, input_bias) + biased(hidden, hidden_bias)
    enter, keep, candidate, show = gates.chunk(4, 1)
    cell = keep.sigmoid() * cell + enter.sigmoid() * candidate.tanh()
    return show.sigmoid() * cell.tanh(), cell, gates


def gru_cell(
    inputs: Tensor,
    hidden: Tensor,
    state: Tensor,
    input_bias: Tensor | None = None,
    hidden_bias: Tensor | None = None,
) -> tuple[Tensor, Tensor]:
    new, old = biased(inputs, input_bias).chunk(3, 1), biased(hidden, hidden_bias).chunk(3, 1)
    candidate = (new[2] + (new[0] + old[0]).sigmoid() * old[2]).tanh()
    return candidate + (new[1] + old[1]).sigmoid() * (state - candidate), candidate


def register(library: torch.library.Library) -> None:
    for key in ("AutogradPrivateUse1", "PrivateUse1"):  # Autograd then follows their parts.
        library.impl("_thnn_fused_lstm_cell", lstm_cell, key)
        library.impl("_thnn_fused_gru_cell", gru_cell, key)
