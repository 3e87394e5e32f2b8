"""Tells a signal handler's exception from the failure of the code that it interrupted."""


def raise_if_from_signal(error: BaseException) -> None:
    """Raises `error` again if a handler that is still installed raised it.

    Celery's soft time limit is an ordinary `Exception`. Taken for a tool's failure, it would be
    told to the model, and the run would go on.
    """
    import signal
    import traceback

    frames = {frame.f_code for frame, _ in traceback.walk_tb(error.__traceback__)}
    for handler in map(signal.getsignal, signal.valid_signals()):
        function = getattr(handler, "func", handler)  # a partial's
        if getattr(function, "__code__", None) in frames:
            raise error
