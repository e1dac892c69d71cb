"""The network itself: from tokens to scores for the next one."""

import mmap
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime  # type: ignore[import-untyped]

from sage_core.base import files
from sage_core.llm.embedded.graph import caches, head_size

_BATCH = 256  # tokens read at a go, which bounds the memory for attention


class Decoder:
    """Remembers the tokens that it last read, so a longer conversation costs only what is new."""

    def __init__(self, folder: Path, context_tokens: int) -> None:
        config = files.read_json(folder / "config.json")
        self.capacity: int = min(context_tokens, config["max_position_embeddings"])
        self.vocabulary: int = config["vocab_size"]
        options = onnxruntime.SessionOptions()
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        self._session = onnxruntime.InferenceSession(
            folder / "model.onnx", options, providers=["CPUExecutionProvider"]
        )
        self._binding = self._session.io_binding()
        self._read: list[int] = []
        self._buffers: list[Any] = []
        self._scores = np.zeros((1, 1, self.vocabulary), "float32")
        self._binding.bind_ortvalue_output("scores", self._shared(self._scores))
        shape = (1, config["num_key_value_heads"], self.capacity, head_size(config))
        for name in caches(config):
            pages = mmap.mmap(-1, int(np.prod(shape)) * 4, mmap.MAP_PRIVATE)  # taken only as used
            cache = self._shared(np.frombuffer(pages, "float32").reshape(shape))
            self._binding.bind_ortvalue_input(name, cache)
            self._binding.bind_ortvalue_output(name.upper(), cache)

    def scores(self, tokens: list[int]) -> Any:
        same = 0
        for old, new in zip(self._read, tokens[:-1], strict=False):
            if old != new:
                break
            same += 1
        for start in range(same, len(tokens), _BATCH):
            batch = tokens[start : start + _BATCH]
            total = start + len(batch)
            for name, value in (("ids", [batch]), ("last", [total - 1]), ("total", total)):
                self._binding.bind_cpu_input(name, np.array(value, "int32"))
            self._session.run_with_iobinding(self._binding)
        self._read = list(tokens)
        return self._scores[0, 0].copy()

    def _shared(self, array: Any) -> Any:
        self._buffers.append(array)
        return onnxruntime.OrtValue.ortvalue_from_numpy(array)
