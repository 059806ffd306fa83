"""Settings of the pretrained encoders."""

from pathlib import Path

from coview.core.settings import Settings


class EncoderSettings(Settings):
    text_encoder: str | None = None
    """An ONNX model for names, descriptions and reviews: a folder, or a Hugging Face name such as
    Xenova/all-MiniLM-L6-v2. Needs the `encoders` extra."""

    photo_encoder: str | None = None
    """An ONNX model for local photos: a folder or a Hugging Face name, with model.onnx and
    preprocessor_config.json. Needs the `encoders` extra."""

    embedding_cache: Path | None = None
    """The folder that keeps embeddings between builds. By default, the user's cache folder."""
