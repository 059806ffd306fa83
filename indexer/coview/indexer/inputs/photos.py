"""Local photos. A URL is never fetched."""

import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import imagehash
import numpy as np
from PIL import Image, ImageOps

from coview.runtime.cores import cores

# A picture that would decode to more is passed over.
MAX_PIXELS = 64_000_000
_FORMATS = ("JPEG", "PNG", "WEBP", "AVIF", "GIF", "TIFF", "BMP")
_BATCH = 4096


def local_file(photo: str | None) -> Path | None:
    # Path.is_file would raise for a name that is too long.
    return Path(photo) if photo and os.path.isfile(photo) else None  # noqa: PTH113


def open_photo(file: Path, side: int) -> Image.Image | None:
    """Upright, in RGB, and decoded no larger than `side` needs. None if it cannot be read."""
    try:
        with Image.open(file, formats=_FORMATS) as image:
            image.draft("RGB", (side, side))
            if image.width * image.height > MAX_PIXELS:
                return None
            return ImageOps.exif_transpose(image).convert("RGB")
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError):
        return None


def photo_hashes(photos: Sequence[str | None]) -> list[str | None]:
    """A perceptual hash of each photo, which resizing and recompressing mostly leave alone.

    A URL, an unreadable file and a blank picture have none.
    """

    def photo_hash(file: Path) -> str | None:
        image = open_photo(file, 256)
        # All blank pictures hash alike, and would make twins of strangers.
        if image is None or np.asarray(image.convert("L")).std() < 2:
            return None
        return str(imagehash.phash(image))

    files = {photo: file for photo in set(photos) if (file := local_file(photo))}
    names = list(files)
    hashes: dict[str | None, str | None] = {}
    with ThreadPoolExecutor(cores()) as pool:
        for first in range(0, len(names), _BATCH):
            batch = names[first : first + _BATCH]
            found = pool.map(photo_hash, [files[n] for n in batch])
            hashes.update(zip(batch, found, strict=True))
    return [hashes.get(photo) for photo in photos]
