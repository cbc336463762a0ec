"""Time the engines in turn on one application, and check their results."""

import sys
from contextlib import ExitStack, closing
from functools import partial

from bench.accuracy import snr
from bench.application_trial import ApplicationTrial
from bench.applications import Task
from bench.engines import ENGINES, OnnxRuntime, OpenVino
from bench.measure import take_turns
from bench.results import ApplicationMeasurement, ApplicationRow
from bench.worker import EngineError, Worker


def start_worker(task: Task, engine: str, threads: int) -> Worker[ApplicationTrial]:
    trial = partial(ApplicationTrial, ENGINES[engine], task, task.files(), threads)
    return Worker(ENGINES[engine].title, trial)


def measure_application(
    task: Task, threads: int, engines: list[str], rounds: int
) -> ApplicationRow:
    """OpenVINO is left out of a row whose models it cannot run."""
    with ExitStack() as stack:
        workers = {
            name: stack.enter_context(closing(start_worker(task, name, threads)))
            for name in engines
        }
        fallbacks = {}
        for name in engines:
            try:
                fallbacks[name] = workers[name].ask(ApplicationTrial.fallbacks)
            except EngineError as error:
                if name != OpenVino.name:
                    raise
                print(f"left out: {' '.join(str(error).split())}", file=sys.stderr)
                del workers[name]
        times = take_turns(workers, ApplicationTrial.time_round, rounds)
        outcomes = {name: worker.ask(ApplicationTrial.outcome) for name, worker in workers.items()}
        if task.staged:
            calls = workers[OnnxRuntime.name].ask(ApplicationTrial.outcome_calls)
            replay = partial(ApplicationTrial.replay, calls=calls)
            outcomes = {name: (outcomes[name][0], workers[name].ask(replay)) for name in workers}
    _, wanted_outputs = outcomes[OnnxRuntime.name]
    measurements = {
        name: ApplicationMeasurement(
            round_seconds=[in_run for in_run, _ in times[name]],
            end_to_end_seconds=[total for _, total in times[name]],
            snr=min(map(partial(snr, logits=task.logits), wanted_outputs, outputs)),
            fallbacks=fallbacks[name],
            answer=answer,
        )
        for name, (answer, outputs) in outcomes.items()
    }
    return ApplicationRow(task, threads, measurements)
