"""Many notifiers on one key, on every store of signals."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import pytest

import caches
import peer
from caches import batch, complaints, fire, gate, gates, link, notify, signaller
from rest import until
from sluice import Sluice
from tools import Need, free_port, is_listening

NEEDS: list[Need] = [peer, caches.VALKEY]


@dataclass(frozen=True)
class Store:
    services: str
    holds_signals: Callable[[str], bool]


@pytest.fixture(params=["own", "valkey", "nifi", "other-runtime"])
def store(
    request: pytest.FixtureRequest, tmp_path: Path, new_sluice: Callable[[], Sluice]
) -> Iterator[Store]:
    port = free_port()
    if request.param == "valkey":
        with caches.valkey(tmp_path, port=port) as server:
            services = caches.redis_cache(f"127.0.0.1:{port}")
            yield Store(services, lambda key: bool(server.ask("EXISTS", key)))
        return
    services, nothing = caches.map_cache_client(port), b""
    if request.param == "own":
        services += caches.map_cache_server(port)
    elif request.param == "nifi":
        request.getfixturevalue("nifi").service("MapCacheServer", {"Port": str(port)})
        # It is removed a minute later.
        nothing = b'{"counts":{},"attributes":{},"releasableCount":0}'
    else:
        new_sluice().serve(caches.map_cache_server(port))
        until(lambda: is_listening(port))
    yield Store(services, lambda key: caches.map_cache_get(port, key) != nothing)


def notifiers(count: int, signals: int) -> str:
    """Small batches, so that they keep running into each other."""
    flow = batch("signals", signals)
    for name in (f"notify-{number}" for number in range(count)):
        flow += link("signals", "success", name)
        flow += notify(name, "K", {"Signal Buffer Count": 100}, schedule="1 ms")
    return flow


def notified(sluice: Sluice) -> int:
    components = sluice.ask("status")["components"]
    return sum(each["routed"]["success"] for each in components if each["type"] == "Notify")


def test_eight_notifiers_release_exactly_as_many_as_they_signal(
    store: Store, sluice: Sluice
) -> None:
    sluice.serve(store.services + gate(10_001) + notifiers(8, 1_250))
    fire(sluice, "waiters")
    fire(sluice, "signals")
    until(lambda: notified(sluice) == 10_000 and sluice.queued("passed") >= 10_000)
    assert not store.holds_signals("K")
    assert (sluice.queued("passed"), sluice.queued("to-gate")) == (10_000, 1)
    assert complaints(sluice) == []


def test_one_signal_releases_one_waiter_and_leaves_nothing(store: Store, sluice: Sluice) -> None:
    sluice.serve(store.services + gate(1) + signaller(1))
    fire(sluice, "waiters")
    until(lambda: gates(sluice)["K"]["waiting"] == 1)
    fire(sluice, "signals")
    until(lambda: sluice.queued("passed") == 1)
    assert not store.holds_signals("K")
    assert complaints(sluice) == []


def test_thirty_two_notifiers_lose_no_count(store: Store, sluice: Sluice) -> None:
    sluice.serve(store.services + gate(1) + notifiers(32, 1_000))
    fire(sluice, "signals")
    until(lambda: notified(sluice) == 32_000)
    assert "that made 32001" in sluice.ask("gate", "signal", "K")["message"]
    assert complaints(sluice) == []
