"""Pretrained ONNX encoders of text and photos, from a folder or from the Hugging Face hub."""

import json
import os
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import xxhash
from PIL import Image, ImageOps

from coview.core.errors import InputError
from coview.core.model.blend import unit
from coview.core.parts import Array
from coview.indexer.inputs.photos import open_photo

# Both report their use to their makers unless told not to, and read this as they are imported.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")

import onnxruntime
from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer, Truncation

from coview.runtime.cores import cores

MAX_TOKENS = 128
# Part of every cache's name. Raise it when the same model would embed the same input differently.
_RECIPE = b"1"
_MODEL_FILES = ("onnx/model.onnx", "model.onnx")
_POOLED_OUTPUTS = ("sentence_embedding", "image_embeds")
_BATCH = 16


class _Encoder:
    def __init__(self, name: str, companion: str) -> None:
        self.name = name
        model, self._companion = _find(name, _MODEL_FILES), _find(name, (companion,))
        digest = xxhash.xxh3_128(_RECIPE)
        for file in (model, self._companion, *sorted(model.parent.glob(f"{model.name}?data"))):
            with file.open("rb") as opened:
                while block := opened.read(1 << 24):
                    digest.update(block)
        self.identity = digest.hexdigest()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = cores()
        with self._blamed():
            self._session = onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])
        outputs = [output.name for output in self._session.get_outputs()]
        self._output = next((pooled for pooled in _POOLED_OUTPUTS if pooled in outputs), outputs[0])

    def _run(self, offered: dict[str, Array]) -> Array:
        wanted = {each.name for each in self._session.get_inputs()}
        with self._blamed():
            feed = {name: values for name, values in offered.items() if name in wanted}
            return np.asarray(self._session.run([self._output], feed)[0], np.float32)

    @contextmanager
    def _blamed(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # The faults of these libraries share no narrower base.
            raise InputError(f"the encoder {self.name} cannot be used: {error}") from error


class TextEncoder(_Encoder):
    def __init__(self, name: str) -> None:
        super().__init__(name, "tokenizer.json")
        with self._blamed():
            tokenizer = Tokenizer.from_file(self._companion)
            tokenizer.truncation, tokenizer.padding = Truncation(max_length=MAX_TOKENS), None
            self._tokenizer = tokenizer.compile()

    def encode(self, texts: Sequence[str]) -> Array:
        """A unit vector for each text: the model's own, else the mean over its tokens."""
        tokens = [encoding.ids for encoding in self._tokenizer.encode_batch(list(texts))]
        # Texts of one length go together, so that little of the work is padding.
        order = np.argsort([len(ids) for ids in tokens])
        batches = []
        for first in range(0, len(order), _BATCH):
            batch = [tokens[place] for place in order[first : first + _BATCH]]
            lengths = np.array([len(each) for each in batch])
            mask = (np.arange(max(lengths.max(), 1)) < lengths[:, None]).astype(np.int64)
            ids = np.zeros_like(mask)
            ids[mask > 0] = np.concatenate(batch)
            states = self._run(
                {"input_ids": ids, "attention_mask": mask, "token_type_ids": np.zeros_like(ids)}
            )
            batches.append(states if states.ndim == 2 else np.einsum("ntw,nt->nw", states, mask))
        return unit(np.concatenate(batches)[np.argsort(order)])


class PhotoEncoder(_Encoder):
    def __init__(self, name: str) -> None:
        super().__init__(name, "preprocessor_config.json")
        with self._blamed():
            config = json.loads(self._companion.read_text(encoding="utf-8"))
            size: Any = config.get("crop_size") or config.get("size", 224)
            self._side = int(min(size.values()) if isinstance(size, dict) else size)
            self._mean = np.array(config.get("image_mean", 0), np.float32)
            self._deviation = np.array(config.get("image_std", 1), np.float32)

    def encode(self, files: Sequence[Path]) -> Array:
        """A unit vector for each photo, and zeros for one that cannot be read."""
        batches = []
        with ThreadPoolExecutor(cores()) as pool:
            for first in range(0, len(files), _BATCH):
                squares = list(pool.map(self._square, files[first : first + _BATCH]))
                blank = Image.new("RGB", (self._side, self._side))
                pixels = np.array([square or blank for square in squares], np.float32) / 255
                pixels = ((pixels - self._mean) / self._deviation).transpose(0, 3, 1, 2)
                states = self._run({"pixel_values": np.ascontiguousarray(pixels)})
                # A transformer sums up in its first token, and a convolution gives a map.
                states = states[:, 0] if states.ndim == 3 else states
                states = states.reshape(*states.shape[:2], -1).mean(axis=2)
                batches.append(states * np.array([[square is not None] for square in squares]))
        return unit(np.concatenate(batches))

    def _square(self, file: Path) -> Image.Image | None:
        image = open_photo(file, self._side)
        return image and ImageOps.fit(image, (self._side, self._side))


def _find(name: str, candidates: Sequence[str]) -> Path:
    folder = Path(name).expanduser()
    reason = "the folder has no such file"
    for candidate in candidates:
        if folder.is_dir():
            if (folder / candidate).is_file():
                return folder / candidate
            continue
        try:
            return Path(hf_hub_download(name, candidate))
        except Exception as error:  # A bad name, a missing file, or any fault of the network.
            reason = f"it is not a folder, and the hub answered: {error}"
    raise InputError(
        f"the encoder {name} needs {' or '.join(candidates)}, but {reason}\n"
        "Name a model that is published as ONNX, or a folder that holds one."
    )
