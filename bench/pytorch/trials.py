"""What runs inside each side's process."""

import time
from collections.abc import Callable
from typing import Any

import torch
from numpy.typing import NDArray

from bench.pytorch.operations import OPERATIONS
from bench.suite import CASES
from bench.worker import time_round

BACKENDS: dict[str, dict[str, Any] | None] = {
    "eager": None,
    "Inductor": {"backend": "inductor", "options": {"freezing": True}},
    "f32": {"backend": "ridgeline"},
    "i16": {"backend": "ridgeline", "options": {"precision": "i16"}},
}


class Trial:
    def __init__(self, run: Callable[[], Any]) -> None:
        self.run = run
        start = time.perf_counter()
        run()
        self.startup = time.perf_counter() - start

    def first_result_seconds(self) -> float:
        return self.startup

    def time_round(self) -> float:
        return time_round(self.run)

    def output(self) -> NDArray[Any]:
        return torch.as_tensor(self.run()).cpu().numpy()


def operation(name: str, device: str, threads: int) -> Trial:
    torch.set_num_threads(threads)
    torch.manual_seed(0)
    return Trial(OPERATIONS[name](device))


def inference(name: str, backend: str, threads: int) -> Trial:
    import transformers  # Here, since it takes seconds.

    from bench.networks import build_network

    torch.set_num_threads(threads)
    torch.set_grad_enabled(False)
    transformers.logging.disable_progress_bar()  # type: ignore[no-untyped-call]
    case = next(case for case in CASES if case.name == name)
    network: Any = build_network(case.model).eval()
    if arguments := BACKENDS[backend]:
        network = torch.compile(network, **arguments)
    inputs = [torch.from_numpy(array) for array in case.inputs().values()]
    return Trial(lambda: network(*inputs))
