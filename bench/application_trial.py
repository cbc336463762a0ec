"""One application on one engine, measured inside the worker's process."""

import time
from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bench.accuracy import heavy_fallbacks
from bench.applications import Task
from bench.engines import Engine

Call = tuple[int, tuple[Any, ...]]  # Which session, and the arguments of its `run`.


class ApplicationTrial:
    """Gives the application an `InferenceSession` that has our thread count and times its runs."""

    def __init__(self, engine: type[Engine], task: Task, files: list[Path], threads: int) -> None:
        self.sessions: list[Any] = []
        self.seconds_in_run = 0.0
        self.first_outputs: dict[int, list[NDArray[Any]]] | None = None
        self.staged = task.staged
        self.calls: list[Call] = []
        module: Any = engine.as_onnxruntime()
        module.InferenceSession = self.watched(module, threads)
        self.work = task.start(*files)
        self.work()

    def watched(self, module: Any, threads: int) -> type:
        trial = self

        class Session(module.InferenceSession):  # type: ignore[misc]
            def __init__(self, path: Any, sess_options: Any = None, **arguments: Any) -> None:
                options = sess_options or module.SessionOptions()
                options.intra_op_num_threads = threads
                super().__init__(path, options, **arguments)
                trial.sessions.append(self)

            def run(self, *arguments: Any) -> Any:
                run = super().run
                start = time.perf_counter()
                outputs = run(*arguments)
                trial.seconds_in_run += time.perf_counter() - start
                if trial.first_outputs is not None:
                    index = trial.sessions.index(self)
                    trial.first_outputs[index].append(np.array(outputs[0]))
                    if trial.staged:
                        trial.calls.append((index, arguments))
                return outputs

        return Session

    def time_round(self) -> tuple[float, float]:
        """Seconds inside `run`, and in all, for one piece of work."""
        self.seconds_in_run = 0.0
        start = time.perf_counter()
        self.work()
        return self.seconds_in_run, time.perf_counter() - start

    def outcome(self) -> tuple[object, list[NDArray[Any]]]:
        """The answer to one more piece of work, and the first outputs of each model's runs."""
        self.first_outputs = defaultdict(list)
        return self.work(), self.joined_outputs()

    def outcome_calls(self) -> list[Call]:
        return self.calls

    def replay(self, calls: list[Call]) -> list[NDArray[Any]]:
        """The first outputs of each model, for another engine's calls."""
        self.first_outputs = defaultdict(list)
        for index, arguments in calls:
            self.sessions[index].run(*arguments)
        return self.joined_outputs()

    def joined_outputs(self) -> list[NDArray[Any]]:
        assert self.first_outputs is not None
        return [np.concatenate(outputs, axis=None) for outputs in self.first_outputs.values()]

    def fallbacks(self) -> list[str]:
        nets = [session.inferencer for session in self.sessions if hasattr(session, "inferencer")]
        return [step for net in nets for step in heavy_fallbacks(net.placement())]
