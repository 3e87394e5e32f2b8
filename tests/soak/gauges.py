"""What a soak must not use more and more of."""

import gc
import time

import psutil

from astromesh_adk._http.tcp_threads import current_pools
from tests.support.server import our_threads


class Gauges:
    """Watches this process, or the one with that id."""

    def __init__(self, pid=None):
        self.process = psutil.Process(pid)
        self.descriptors, self.threads, self.megabytes = [], [], []

    def read(self):
        """Notes them after a round, once the servers have seen the hang-ups."""
        current_pools().close()
        time.sleep(0.5)
        gc.collect()
        self.descriptors.append(self.process.num_fds())
        self.threads.append(self.process.num_threads())
        self.megabytes.append(round(self.process.memory_info().rss / 1e6))

    def check(self, spare=0):
        """Compares the last rounds with the first. A server's pools may have `spare` more."""
        print(f"\ndescriptors {self.descriptors}\nthreads {self.threads}\nMB {self.megabytes}")
        give_up = time.monotonic() + 10
        while our_threads() and time.monotonic() < give_up:
            time.sleep(0.05)
        assert not our_threads()
        for counts in (self.descriptors, self.threads):
            assert min(counts[-3:]) <= max(counts[:3]) + spare
        assert min(self.megabytes[-3:]) - self.megabytes[1] < 10
