"""InferenceSession, on top of an Inferencer."""

import os
import tempfile
import threading
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from numpy import ndarray

from ridgeline._core import CancelledError, Error, Inferencer
from ridgeline.ort import _feeds
from ridgeline.ort._binding import IOBinding
from ridgeline.ort._enums import GraphOptimizationLevel
from ridgeline.ort._errors import (
    PRECISION_VARIABLE,
    StateError,
    WrongTypeError,
    load_error,
    run_error,
)
from ridgeline.ort._metadata import ModelMetadata, NodeArg, model_metadata, node_arg
from ridgeline.ort._options import RunOptions, SessionOptions
from ridgeline.ort._providers import CPU, ProviderOptions, Providers, warn_of_missing
from ridgeline.ort._value import OrtValue
from ridgeline.ort.capi.onnxruntime_pybind11_state import Fail, InvalidArgument

_WEIGHTS_FOLDER = "session.model_external_initializers_file_folder_path"


def _load(model: str | bytes, options: SessionOptions) -> Inferencer:
    try:
        return Inferencer(
            model,
            precision=os.environ.get(PRECISION_VARIABLE) or "f32",
            threads=options.intra_op_num_threads if options.intra_op_num_threads > 0 else None,
            optimize=options.graph_optimization_level != GraphOptimizationLevel.ORT_DISABLE_ALL,
            external_data_dir=options._entries.get(_WEIGHTS_FOLDER),
        )
    except Error as error:
        raise load_error(error, model) from None


def _save(model: str | bytes, path: Path) -> None:
    """Ridgeline's optimised graph is not ONNX, so tools that expect a file get the original."""
    try:
        with tempfile.TemporaryDirectory(dir=path.parent) as folder:
            draft = Path(folder, path.name)
            draft.write_bytes(Path(model).read_bytes() if isinstance(model, str) else model)
            draft.replace(path)
    except OSError as error:
        raise Fail(f"cannot write '{path}': {error.strerror}") from None


class InferenceSession:
    """A loaded model. Many threads may run it at once."""

    def __init__(
        self,
        path_or_bytes: str | bytes | os.PathLike[str],
        sess_options: SessionOptions | None = None,
        providers: Providers | None = None,
        provider_options: ProviderOptions | None = None,
        **kwargs: Any,
    ) -> None:
        if not isinstance(path_or_bytes, str | bytes | os.PathLike):
            kind = type(path_or_bytes).__name__
            raise WrongTypeError(f"the model must be a path or bytes, not {kind}")
        warn_of_missing(providers, provider_options)
        model = os.fspath(path_or_bytes)
        # Packages such as Optimum read these two, though they are private.
        self._model_path = model if isinstance(model, str) else None
        self._sess_options = sess_options or SessionOptions()
        # The others are mangled, so that a subclass cannot overwrite them by chance.
        self.__net = _load(model, self._sess_options)
        self.__inputs = {info.name: info for info in self.__net.inputs}
        self.__output_names = [info.name for info in self.__net.outputs]
        self.__input_args = [node_arg(info) for info in self.__net.inputs]
        self.__output_args = [node_arg(info) for info in self.__net.outputs]
        if self._sess_options.optimized_model_filepath:
            _save(model, Path(self._sess_options.optimized_model_filepath))

    @property
    def inferencer(self) -> Inferencer:
        """Ridgeline's own view of the model, for `placement()` and inner tensors."""
        return self.__net

    def run(
        self,
        output_names: Sequence[str] | None,
        input_feed: Mapping[str, Any],
        run_options: RunOptions | None = None,
    ) -> list[Any]:
        """Return the outputs named, or all of them."""
        return self.__run(output_names, input_feed, run_options, None)

    def __run(
        self,
        output_names: Sequence[str] | None,
        feeds: Mapping[str, Any],
        options: RunOptions | None,
        out: Mapping[str, Any] | None,
    ) -> list[Any]:
        for value in feeds.values():
            if type(value) is not ndarray:
                feeds = self.__converted(feeds)
                break
        try:
            # Always all outputs, as ONNX Runtime does: one plan, and one copy of the weights.
            results = self.__net.run(feeds, None, out, cancel=options)
        except CancelledError:
            raise Fail("the run was stopped, because its options have terminate set") from None
        except Error as error:
            raise self.__explain(error, feeds) from None
        try:
            return [*map(results.__getitem__, output_names or self.__output_names)]
        except KeyError as name:
            raise InvalidArgument(
                f"there is no output {name}; the outputs are {[*results]}"
            ) from None

    def __converted(self, feeds: Mapping[str, Any]) -> dict[str, Any]:
        return {name: _feeds.convert(feeds[name], self.__inputs.get(name)) for name in feeds}

    def __explain(self, error: Error, feeds: Mapping[str, Any]) -> Error:
        _feeds.require_all(feeds, self.__inputs)
        return run_error(error, all(_feeds.fits(feeds[n], self.__inputs.get(n)) for n in feeds))

    def run_with_ort_values(
        self,
        output_names: Sequence[str] | None,
        input_dict_ort_values: Mapping[str, OrtValue],
        run_options: RunOptions | None = None,
    ) -> list[OrtValue]:
        return [*map(OrtValue, self.__run(output_names, input_dict_ort_values, run_options, None))]

    def run_async(
        self,
        output_names: Sequence[str] | None,
        input_feed: Mapping[str, Any],
        callback: Callable[[list[Any], Any, str], object],
        user_data: Any,
        run_options: RunOptions | None = None,
    ) -> None:
        """Run on a new thread, which then calls `callback(outputs, user_data, error message)`."""
        feeds = dict(input_feed)

        def work() -> None:
            try:
                outputs, message = self.__run(output_names, feeds, run_options, None), ""
            except Error as error:
                outputs, message = [], str(error)
            callback(outputs, user_data, message)

        threading.Thread(target=work).start()

    def io_binding(self) -> IOBinding:
        return IOBinding(self)

    def run_with_iobinding(
        self, iobinding: IOBinding, run_options: RunOptions | None = None
    ) -> None:
        names = list(iobinding._buffers)
        if not names:
            raise StateError("no output is bound")
        out = {name: buffer for name, buffer in iobinding._buffers.items() if buffer is not None}
        try:
            results = self.__run(names, iobinding._inputs, run_options, out)
        except Error as error:
            raise StateError(str(error)) from None
        iobinding._results = dict(zip(names, results, strict=True))

    def get_inputs(self) -> list[NodeArg]:
        return self.__input_args

    def get_outputs(self) -> list[NodeArg]:
        return self.__output_args

    def get_overridable_initializers(self) -> list[NodeArg]:
        """Always empty: stored values are constants."""
        return []

    def get_modelmeta(self) -> ModelMetadata:
        return model_metadata(self.__net)

    def get_session_options(self) -> SessionOptions:
        return self._sess_options

    def get_providers(self) -> list[str]:
        return [CPU]

    def get_provider_options(self) -> dict[str, dict[str, str]]:
        return {CPU: {}}

    def set_providers(
        self, providers: Providers | None = None, provider_options: ProviderOptions | None = None
    ) -> None:
        warn_of_missing(providers, provider_options)

    def enable_fallback(self) -> None:
        """Ignored: there is one provider."""

    def disable_fallback(self) -> None:
        """Ignored: there is one provider."""

    def end_profiling(self) -> str:
        """No profile is written, so its file name is empty."""
        return ""
