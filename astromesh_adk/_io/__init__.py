"""Sockets and concurrency.

`aio` and `blocking` are the only hand-written twins: the same names, over asyncio and over
threads. The modules beside them serve both.
"""
