"""Prices in different currencies are compared at a supplied rate, or not at all."""

import math
from collections.abc import Mapping
from decimal import Decimal
from functools import lru_cache

import numpy as np

from coview.core.parts import Array

Currencies = tuple[str | None, ...]
# Below every known price, and above the mark of an unknown one.
_ANY_PRICE = 1e-300
_NOTHING = (math.inf, -math.inf)


class Rates:
    def __init__(self, rates: Mapping[str, Decimal]) -> None:
        self._rates = rates
        self.bounds = lru_cache(maxsize=16384)(self._bounds)
        self.log_rates = lru_cache(maxsize=1024)(self._log_rates)

    def _convert(self, amount: str, source: str | None, target: str | None) -> float | None:
        if source == target:
            return float(amount)
        if source is None or target is None or not {source, target} <= self._rates.keys():
            return None
        # In decimals, so that a price exactly at a converted bound passes it.
        return float(Decimal(amount) * self._rates[target] / self._rates[source])

    def _bounds(self, low: str, high: str, stated: str | None, used: Currencies) -> Array | None:
        """float64[currencies + 1, 2]: the lowest and highest price in each currency of a market,
        and last in any that an event brings meanwhile. None if no price of it can be compared.
        """
        bounds = []
        for currency in used:
            lowest = self._convert(low or "0", stated, currency)
            highest = self._convert(high or "inf", stated, currency)
            unknown = lowest is None or highest is None
            bounds.append(_NOTHING if unknown else (max(lowest or 0, _ANY_PRICE), highest))
        comparable = any(bound is not _NOTHING for bound in bounds)
        return np.array([*bounds, _NOTHING]) if comparable else None

    def _log_rates(self, stated: str | None, used: Currencies) -> Array:
        """`GuessWeights.log_rates` for a market."""
        rates = [self._convert("1", currency, stated) or math.nan for currency in used]
        return np.log([*rates, math.nan], dtype=np.float32)
