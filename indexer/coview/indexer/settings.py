"""Settings of a build: sessions, learning, encoders and Dask."""

from pathlib import Path
from typing import Literal

from pydantic import Field

from coview.core.settings import Settings
from coview.core.strip.settings import RankerSettings
from coview.indexer.inputs.settings import InputSettings
from coview.storage.settings import StoreSettings


class SessionSettings(Settings):
    idle_minutes: float = Field(default=30, gt=0)
    """A visitor's session ends after this long with no interaction."""

    training_weeks: float = Field(default=26, gt=0, le=5200)
    """Learn from this many weeks, up to the newest interaction."""

    half_life_weeks: float = Field(default=8, ge=0.1)
    """A session counts half as much for each such span of its age."""

    season_weeks: float = Field(default=8, ge=0, le=52)
    """Also learn from this many coming weeks of the year before, if the log reaches them."""


class TrainingSettings(RankerSettings, SessionSettings):
    objective: Literal["softmax", "skip-gram", "none"] = "softmax"
    """How vectors are learned from sessions: softmax, skip-gram, or none for attributes alone."""

    width: int = Field(default=32, ge=16, le=256, multiple_of=16)
    """The numbers in each vector."""

    epochs: int | None = Field(default=None, ge=1, le=1000)
    """Passes over the sessions. By default they fall as the log grows."""

    market_negatives: bool = True
    """Draw negatives from the listing's own market too."""

    booking_context: bool = True
    """Pair the booked listing with every view of its session, and fit the score to bookings."""

    blend: bool = True
    """Blend content into the vectors of listings that few sessions saw."""

    hubness: bool = True
    """Let the score penalise listings that are close to everything."""

    popularity: bool = True
    """Let the score use popularity and its recent trend."""

    coviews: bool = True
    """Let the score use how often a listing was viewed with the anchor."""

    query_tower: bool = True
    """Let a network weigh a session's views and trip, if it wins on held-out sessions."""

    newcomers: bool = True
    """Lift the scores of listings that few sessions saw, or none."""

    threads: int | None = Field(default=None, ge=1, le=1024)
    """Threads that learn. By default, one for each core. With one, a build repeats exactly."""

    seed: int = Field(default=0, ge=0, lt=2**32)
    """The seed of every random draw."""


class EncoderSettings(Settings):
    text_encoder: str | None = None
    """An ONNX model for names, descriptions and reviews: a folder, or a Hugging Face name such as
    Xenova/all-MiniLM-L6-v2. Needs the `encoders` extra."""

    photo_encoder: str | None = None
    """An ONNX model for local photos: a folder or a Hugging Face name, with model.onnx and
    preprocessor_config.json. Needs the `encoders` extra."""

    embedding_cache: Path | None = None
    """The folder that keeps embeddings between builds. By default, the user's cache folder."""


class DaskSettings(Settings):
    scheduler: str | None = Field(default=None, min_length=1)
    """A Dask scheduler whose workers prepare the log, like tcp://10.0.0.5:8786. Needs the `dask`
    extra."""

    scheduler_seconds: float = Field(default=20, gt=0)
    """How long to wait for the scheduler, and then for its first worker."""

    shared_scratch: str | None = None
    """A folder or fsspec URL for temporary files that every worker can reach. [--scratch]"""

    sample_views: int = Field(default=200_000_000, ge=1000)
    """With a scheduler, vectors are fitted on a sample of about this many views at most."""


class BuildSettings(StoreSettings):
    inputs: InputSettings
    training: TrainingSettings
    encoders: EncoderSettings
    dask: DaskSettings
    force_export: bool = False
    """Publish an export that looks like a mistake. The model must still pass the gate."""
    force: bool = False
    """Publish even a model that the gate refuses, and an export that looks like a mistake."""
