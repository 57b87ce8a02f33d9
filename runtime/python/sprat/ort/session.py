"""InferenceSession, around a sprat.Model."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import sprat
from sprat.ort.binding import IOBinding
from sprat.ort.options import RunOptions, SessionOptions
from sprat.ort.ports import NodeArg, describe
from sprat.ort.providers import CPU, CUDA, Providers, Settings, chosen_gpu


@dataclass(frozen=True)
class ModelMetadata:
    producer_name: str
    custom_metadata_map: dict[str, str]


class InferenceSession:
    def __init__(
        self,
        path_or_bytes: str | os.PathLike[str] | bytes,
        sess_options: SessionOptions | None = None,
        providers: Providers | None = None,
        provider_options: Sequence[Settings] | None = None,
        disabled_optimizers: object = None,  # They are ONNX Runtime's.
    ) -> None:
        self._source = path_or_bytes
        self._model_path = None if isinstance(path_or_bytes, bytes) else os.fspath(path_or_bytes)
        self._options = sess_options or SessionOptions()
        self._load(chosen_gpu(providers, provider_options))

    def _load(self, gpu: int | None) -> None:
        threads = self._options.intra_op_num_threads
        self._model = sprat.load(self._source, threads=threads, device="cpu" if gpu is None else "cuda", gpu=gpu or 0)
        self._gpu = gpu

    def run(
        self, output_names: Sequence[str] | None, input_feed: Mapping[str, Any], run_options: RunOptions | None = None
    ) -> list[Any]:
        outputs = self._model.run_list(input_feed, output_names or None)
        if run_options and run_options.frees_memory:
            self._model.trim()
        return outputs

    def io_binding(self) -> IOBinding:
        return IOBinding(self)

    def run_with_iobinding(self, iobinding: IOBinding, run_options: RunOptions | None = None) -> None:
        iobinding._run(self._model)

    def get_inputs(self) -> list[NodeArg]:
        return [describe(port, self._options._sizes) for port in self._model.inputs if not is_initializer(port)]

    def get_overridable_initializers(self) -> list[NodeArg]:
        return [describe(port, self._options._sizes) for port in self._model.inputs if is_initializer(port)]

    def get_outputs(self) -> list[NodeArg]:
        return [describe(port, self._options._sizes) for port in self._model.outputs]

    def get_modelmeta(self) -> ModelMetadata:
        return ModelMetadata(self._model.summary.producer, dict(self._model.metadata))

    def get_session_options(self) -> SessionOptions:
        return self._options

    def get_providers(self) -> list[str]:
        return list(self.get_provider_options())

    def get_provider_options(self) -> dict[str, dict[str, str]]:
        return {CPU: {}} if self._gpu is None else {CUDA: {"device_id": str(self._gpu)}, CPU: {}}

    def set_providers(
        self, providers: Providers | None = None, provider_options: Sequence[Settings] | None = None
    ) -> None:
        if (gpu := chosen_gpu(providers, provider_options)) != self._gpu:
            self._load(gpu)


def is_initializer(port: sprat.Port) -> bool:
    return port.has_default and port.element != "optional"
