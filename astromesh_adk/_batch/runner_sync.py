# Generated from runner_async.py by scripts/make_sync.py. Do not edit.
"""Many runs, a few at a time."""

from collections.abc import Generator, Sized
from contextlib import closing

from astromesh_adk._agent.call import Call
from astromesh_adk._batch.rules import Batch, BatchItem, Outcome, as_adk_error
from astromesh_adk._concurrency.queue_sync import ClosableQueue
from astromesh_adk._concurrency.tasks_threads import Intake, Source, Worker, iterate
from astromesh_adk._run.execute_sync import execute
from astromesh_adk.exceptions import ADKError


def run_all(batch: Batch, items: Source[BatchItem]) -> list[Outcome]:
    # Read first, so that an input which fails halfway cannot cost answers that were paid for.
    listed = [item for item in iterate(items)]
    with closing(run_each(batch, listed)) as finished:
        outcomes = {index: outcome for index, outcome in finished}
    return [outcomes[index] for index in range(len(listed))]


def run_each(batch: Batch, items: Source[BatchItem]) -> Generator[tuple[int, Outcome], None]:
    """Reads `items` here, in the caller's thread, and only when a worker is free."""
    jobs: ClosableQueue[tuple[int, Call]] = ClosableQueue()
    finished: ClosableQueue[tuple[int, Outcome]] = ClosableQueue()

    def work() -> None:
        try:
            while True:
                index, call = jobs.get()
                try:
                    outcome: Outcome = execute(call)
                except Exception as error:
                    outcome = as_adk_error(error)
                batch.note(outcome)
                finished.push((index, outcome))
        finally:
            finished.end(ADKError("The batch was interrupted"))

    workers: list[Worker] = []
    intake = Intake(items)
    index = in_flight = 0
    input_error: BaseException | None = None
    exhausted = False
    with batch.reporting(len(items) if isinstance(items, Sized) else None) as report:
        try:
            while in_flight or not exhausted:
                if len(finished) or exhausted or in_flight == batch.concurrency:
                    in_flight -= 1
                    yield report(finished.get())
                    continue
                try:
                    read = intake.next(lambda: finished.wait_ready(None))
                except (Exception, KeyboardInterrupt) as error:
                    input_error, read = error, None
                    if isinstance(error, KeyboardInterrupt):
                        in_flight = len(finished)  # what is done, with no more waiting
                exhausted = read is None
                for item in read or ():
                    if isinstance(call := batch.call_for(item), ADKError):
                        yield report((index, call))
                    else:
                        jobs.push((index, call))
                        in_flight += 1
                        if in_flight > len(workers):
                            workers.append(Worker(work, batch.context))
                    index += 1
        finally:
            intake.close()
            jobs.clear()
            for worker in workers:
                worker.cancel()
    if input_error:
        raise input_error  # only now, when the answers that were under way have been given
