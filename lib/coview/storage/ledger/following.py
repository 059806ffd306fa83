"""Following the ledger's stamps."""

import sys
from collections.abc import Callable, Iterator

from coview.core.errors import UnavailableError
from coview.core.ledger.baseline import Baseline
from coview.core.ledger.entry import listing_of
from coview.core.ledger.kinds.block import BLOCK
from coview.core.ledger.kinds.listing import LISTING
from coview.core.ledger.retirement import Retired, check_complete, surely_retired
from coview.storage.ledger.ledger import Ledger, Page, Records

RESTARTED = "the ledger has restarted, and the calendar is being rebuilt"


class Cursor:
    """A place in one epoch of the ledger. It hands the records that it passes to `take`."""

    def __init__(self, ledger: Ledger, baseline: Baseline, take: Callable[[Records], None]) -> None:
        self._ledger, self._baseline, self._take = ledger, baseline, take
        self._epoch = b""
        self._passing: tuple[Retired, int] | None = None
        self.stamp = 0
        # Set for good once the ledger may have lost something that was noted.
        self.lost = False

    def load(self) -> Iterator[None]:
        """Read up to the head as it is now, a page at each step."""
        page = self._ledger.read(sys.maxsize)
        head = page.head
        if not self._epoch:
            self._epoch = page.epoch
            # A later stamp may retire a record that was already noted, and must be read.
            if self._baseline.export.cut is not None:
                self._passing = surely_retired(self._baseline), head
        self._check(page)
        while self.stamp < head:
            page = self._ledger.read(self.stamp, self._passing)
            self._check(page)
            self._take(self._with_passed_blocks(page))
            self.stamp = page.through
            yield

    def catch_up(self) -> Page:
        """Read up to the head, and return the last page."""
        while True:
            page = self._ledger.read(self.stamp)
            self._check(page)
            if page.changes:
                self._take(self._with_passed_blocks(page))
            self.stamp = page.through
            if page.through == page.head:
                return page

    def check(self) -> None:
        """Raise if the ledger cannot be believed now, or has restarted."""
        self._check(self._ledger.read(sys.maxsize))

    def _with_passed_blocks(self, page: Page) -> Records:
        """A listing that the export lacks still has the blocks that `load` passed over."""
        if not (page.changes and self._passing and BLOCK.letter in self._passing[0].kinds):
            return page.changes
        listed = (listing_of(key) for key, _ in page.changes if key[0] == LISTING.letter)
        strangers = [one for one in listed if self._baseline.row_of(one) is None]
        if not strangers:
            return page.changes
        blocks = self._ledger.blocks_of(strangers)
        # A ledger that restarted meanwhile may have lost some.
        self.check()
        return [*page.changes, *blocks]

    def _check(self, page: Page) -> None:
        self.lost |= page.epoch != self._epoch or page.head < self.stamp
        if self.lost:
            raise UnavailableError(RESTARTED)
        if page.age is None:
            raise UnavailableError(
                "the ledger has not caught up with Kafka since Redis started. "
                "Is `coview consume` running for this region?"
            )
        if page.age > self._ledger.max_age:
            raise UnavailableError(
                f"the calendar may be over {self._ledger.max_age:g} s behind Kafka. "
                "Are Kafka and `coview consume` up?"
            )
        if page.marks:
            check_complete(self._baseline, page.marks)
