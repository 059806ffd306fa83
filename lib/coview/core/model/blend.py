"""One unit vector from what travellers did and what a listing is."""

import numpy as np

from coview.core.parts import Array

# Shorter than this, a vector's direction is rounding error.
_NO_LENGTH = 1e-4


def unit(vectors: Array) -> Array:
    """Rows scaled to length one. A zero or non-finite row becomes zero."""
    lengths = np.sqrt(np.einsum("ij,ij->i", vectors, vectors))[:, None]
    usable = np.isfinite(lengths) & (lengths > _NO_LENGTH)
    scaled: Array = np.divide(vectors, lengths, out=np.zeros_like(vectors), where=usable)
    return scaled


def mix(first: Array, second: Array, share: Array) -> Array:
    """`normalise(share·first + (1 − share)·second)`, with a share for each row.

    Where the two cancel the heavier side stands, and `first` on a tie. Where one is zero or not
    finite the other stands.
    """
    first, second = unit(first), unit(second)
    share = share.astype(np.float32)[:, None]
    mixed = unit(share * first + (1 - share) * second)
    lost = ~mixed.any(axis=1)
    if lost.any():
        keep_first = ((share[:, 0] >= 0.5) & first.any(axis=1)) | ~second.any(axis=1)
        mixed[lost] = np.where(keep_first[:, None], first, second)[lost]
    return mixed


def blend(behaviour: Array, content: Array, sessions: Array, constant: float) -> Array:
    """Behaviour weighs as much as content for a listing seen in `constant` sessions."""
    share = np.divide(
        sessions, sessions + constant, out=np.zeros(len(sessions)), where=sessions > 0
    )
    return mix(behaviour, content, share)
