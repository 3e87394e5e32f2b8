# Generated from channels_async.py by scripts/make_sync.py. Do not edit.
from collections import OrderedDict

import msgspec

from astromesh_adk._client.resource_sync import Resource
from astromesh_adk._concurrency.background_sync import BackgroundIterator, EventSink
from astromesh_adk._concurrency.tasks_threads import sleep
from astromesh_adk._core.deadline import Deadline
from astromesh_adk._core.json import DECODE_ERRORS
from astromesh_adk._http import errors
from astromesh_adk._http.retries import backoff
from astromesh_adk._http.sse_sync import read_events
from astromesh_adk.exceptions import ConnectionLostError
from astromesh_node_api.api.channels import follow_events
from astromesh_node_api.models import ChannelEvent

# The node replays its last 100 events to each new connection.
_REMEMBERED_IDS = 1000
_MAX_FRUITLESS_DROPS = 3


class Channels(Resource):
    """Messages between agents and channels such as WhatsApp."""

    def events(self, agent: str | None = None) -> BackgroundIterator[ChannelEvent]:
        """Yields the node's recent events and then each new one, until you close it.

        The node hangs up on an idle reader. This reconnects, and gives no event twice.

        Raises:
            RemoteError: While iterating, if the node refuses, or stays unreachable.
        """
        endpoint = self._endpoint
        sink: EventSink[ChannelEvent] = EventSink(endpoint.url, endpoint.max_bytes)
        seen: OrderedDict[str, None] = OrderedDict()
        drops = 0

        def on_data(data: str) -> None:
            nonlocal drops
            try:
                event = msgspec.json.decode(data, type=ChannelEvent)
            except DECODE_ERRORS as cause:
                raise errors.unreadable(endpoint, "an event", data.encode(), cause) from None
            if event.id not in seen:
                drops = 0
                seen[event.id] = None
                if len(seen) > _REMEMBERED_IDS:
                    seen.popitem(last=False)
                sink.emit(event, len(data))

        def follow() -> None:
            nonlocal drops
            while True:
                attempt = Deadline(None, endpoint.url)
                try:
                    read_events(endpoint, follow_events.build(agent=agent), attempt, on_data)
                    drops = 0
                except ConnectionLostError:
                    # A gateway that cuts idle connections is no reason to give up.
                    drops = 0 if attempt.elapsed() > 5 else drops + 1
                    if drops > _MAX_FRUITLESS_DROPS:
                        raise
                sleep(backoff(drops))

        return BackgroundIterator(sink, follow)
