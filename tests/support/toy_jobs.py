"""Jobs that know nothing of networks. Workers import them from here."""

import os
import time
from dataclasses import dataclass


@dataclass(eq=False)
class Table:
    values: object
    uses: int = 0


@dataclass
class Lookup:
    """Answers in reverse order, and stalls on a negative index."""

    table: Table
    shift: int = 0

    def run(self, indices, on_start):
        for index in reversed(indices):
            on_start(index)
            if index < 0:
                time.sleep(600)
            self.table.uses += 1
            values = self.table.values
            yield index, (int(values[index]) + self.shift, self.table.uses, os.getpid())

    def unknown(self, index, reason, seconds):
        return reason


def count_and_stall():
    yield from range(3)
    time.sleep(600)
