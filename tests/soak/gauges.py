"""What a soak must not use more and more of."""

import gc
import time

import psutil

from astromesh_adk import NodeClient
from tests.support.server import our_threads


class Gauges:
    def __init__(self):
        self.descriptors, self.megabytes = [], []

    def read(self):
        """Notes them after a round, once the servers in this process have seen the hang-ups."""
        NodeClient().close()
        time.sleep(0.5)
        gc.collect()
        process = psutil.Process()
        self.descriptors.append(process.num_fds())
        self.megabytes.append(round(process.memory_info().rss / 1e6))

    def check(self):
        print(f"\ndescriptors {self.descriptors}\nmegabytes {self.megabytes}")
        give_up = time.monotonic() + 10
        while our_threads() and time.monotonic() < give_up:
            time.sleep(0.05)
        assert not our_threads()
        assert min(self.descriptors[-3:]) <= max(self.descriptors[:2])
        assert self.megabytes[-1] - self.megabytes[1] < 10
