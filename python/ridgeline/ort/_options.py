"""Options of a session and of a run. docs/onnxruntime.md says which have an effect."""

from dataclasses import dataclass, field
from typing import NoReturn

from ridgeline.ort._enums import ExecutionMode, ExecutionOrder, GraphOptimizationLevel
from ridgeline.ort._errors import StateError
from ridgeline.ort.capi import onnxruntime_pybind11_state as exceptions


@dataclass(slots=True, eq=False)
class _Options:
    log_severity_level: int = -1
    log_verbosity_level: int = 0
    logid: str = ""
    _entries: dict[str, str] = field(default_factory=dict)

    def _entry(self, key: str) -> str:
        if key not in self._entries:
            raise StateError(f"there is no configuration entry '{key}'")
        return self._entries[key]


@dataclass(slots=True, eq=False)
class SessionOptions(_Options):
    intra_op_num_threads: int = 0
    inter_op_num_threads: int = 0
    graph_optimization_level: GraphOptimizationLevel = GraphOptimizationLevel.ORT_ENABLE_ALL
    optimized_model_filepath: str = ""
    execution_mode: ExecutionMode = ExecutionMode.ORT_SEQUENTIAL
    execution_order: ExecutionOrder = ExecutionOrder.DEFAULT
    enable_cpu_mem_arena: bool = True
    enable_mem_pattern: bool = True
    enable_mem_reuse: bool = True
    enable_profiling: bool = False
    profile_file_prefix: str = "onnxruntime_profile_"
    use_deterministic_compute: bool = False
    use_per_session_threads: bool = True

    def add_session_config_entry(self, key: str, value: str) -> None:
        self._entries[key] = value

    def get_session_config_entry(self, key: str) -> str:
        return self._entry(key)

    def add_free_dimension_override_by_name(self, name: str, size: int) -> None:
        """Ignored: every run is specialised to its shapes."""

    def add_free_dimension_override_by_denotation(self, denotation: str, size: int) -> None:
        """Ignored: every run is specialised to its shapes."""

    # To ignore these would change a model's results.
    def register_custom_ops_library(self, path: str) -> NoReturn:
        raise exceptions.NotImplemented("Ridgeline cannot load ONNX Runtime's custom operators")

    def add_initializer(self, name: object, value: object) -> NoReturn:
        raise exceptions.NotImplemented("Ridgeline takes weights only from the model's own files")

    add_external_initializers = add_initializer


@dataclass(slots=True, eq=False)
class RunOptions(_Options):
    terminate: bool = False
    only_execute_path_to_fetches: bool = False

    def is_set(self) -> bool:
        """Makes it an event that cancels a run."""
        return self.terminate

    def add_run_config_entry(self, key: str, value: str) -> None:
        self._entries[key] = value

    def get_run_config_entry(self, key: str) -> str:
        return self._entry(key)
