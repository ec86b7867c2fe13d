"""Gates and cached values shared with a real NiFi, with each side as the server in turn."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import pytest

import caches
import peer
from caches import batch, complaints, end, fire, gates, item, link
from certificates import identity
from rest import Component, Json, NiFi, until
from sluice import Sluice
from tools import Need, free_port, is_listening

NEEDS: list[Need] = [peer]


@dataclass(frozen=True)
class Shared:
    nifi: NiFi
    port: int
    # NiFi's client service, and our flow's services.
    client: str
    services: str

    def serve(self, sluice: Sluice, flow: str) -> None:
        sluice.serve(self.services + flow)
        until(lambda: is_listening(self.port))

    def generator(self, count: int, properties: Mapping[str, str] = {}) -> Component:
        return self.nifi.processor("GenerateFlowFile", {"Batch Size": str(count), **properties})

    def step(
        self, source: Component, name: str, properties: Mapping[str, str], drop: Sequence[str]
    ) -> Component:
        """Adds one of NiFi's processors, on the cache, after `source`."""
        gate = name in ("Wait", "Notify")
        service = "distributed-cache-service" if gate else "Distributed Cache Service"
        processor = self.nifi.processor(name, {service: self.client, **properties}, drop)
        self.nifi.connect(source, ["success"], processor)
        return processor

    def end(self, source: Component, relationship: str) -> Component:
        return self.nifi.connect(source, [relationship], self.nifi.add("funnels"))


def share(nifi: NiFi, server: str, certificates: Path | None = None) -> Shared:
    port, services = free_port(), ""
    ours: dict[str, str] = {}
    theirs: dict[str, str] = {}
    if certificates:
        kind = "PEMEncodedSSLContextProvider"
        files = caches.tls_files(identity(certificates, "sluice"))
        services, ours = item("services", "tls", files, type=kind), {"SSL Context Service": "tls"}
        context = nifi.service(kind, caches.tls_files(identity(certificates, "nifi")))
        theirs = {"SSL Context Service": context}
    if server == "nifi":
        nifi.service("MapCacheServer", {"Port": str(port), **theirs})
    else:
        services += caches.map_cache_server(port, ours)
    address = {"Server Hostname": "127.0.0.1", "Server Port": str(port)}
    client = nifi.service("MapCacheClientService", {**address, **theirs})
    return Shared(nifi, port, client, services + caches.map_cache_client(port, ours))


@pytest.mark.parametrize("tls", [False, True], ids=["plain", "tls"])
@pytest.mark.parametrize("server", ["nifi", "ours"])
def test_each_side_releases_the_others_wait(
    nifi: NiFi, sluice: Sluice, tmp_path: Path, server: str, tls: bool
) -> None:
    shared = share(nifi, server, tmp_path / "pem" if tls else None)
    shared.serve(sluice, caches.gate(5, "for-us") + caches.signaller(3, "for-nifi"))
    signals, waiters = shared.generator(3), shared.generator(5)
    notify = shared.step(signals, "Notify", {"release-signal-id": "for-us"}, ["success", "failure"])
    terms = {"release-signal-id": "for-nifi", "wait-mode": "keep"}
    wait = shared.step(waiters, "Wait", terms, ["wait", "expired", "failure"])
    passed = shared.end(wait, "success")
    fire(sluice, "waiters")
    fire(sluice, "signals")
    until(lambda: gates(sluice).get("for-nifi", {}).get("signals") == 3)
    nifi.start(notify, wait)
    for generator in (signals, waiters):
        nifi.set_state(generator, "RUN_ONCE")
    until(lambda: sluice.queued("passed") == 3 and nifi.queued(passed) == 3)

    until(lambda: "for-nifi" not in gates(sluice))
    sluice.ask("gate", "signal", "for-nifi")
    until(lambda: nifi.queued(passed) == 4)
    assert (sluice.queued("passed"), complaints(sluice)) == (3, [])


def test_concurrent_first_signals_all_count_and_survive_a_crash(nifi: NiFi, sluice: Sluice) -> None:
    keys, notifiers = 100, 4
    shared = share(nifi, "ours")
    shared.serve(sluice, "")
    signals, name = shared.generator(keys), nifi.processor("UpdateAttribute", {"key": "${uuid}"})
    nifi.connect(signals, ["success"], name)
    sent = []
    for _ in range(notifiers):
        notify = shared.step(name, "Notify", {"release-signal-id": "${key}"}, ["failure"])
        sent.append(shared.end(notify, "success"))
        nifi.start(notify)
    nifi.start(name)
    nifi.set_state(signals, "RUN_ONCE")
    until(lambda: all(nifi.queued(queue) == keys for queue in sent))
    sluice.kill()
    sluice.serve()
    assert [gate["signals"] for gate in gates(sluice).values()] == [notifiers] * keys


@pytest.mark.parametrize("server", ["nifi", "ours"])
def test_each_side_reads_the_others_values(nifi: NiFi, sluice: Sluice, server: str) -> None:
    def step(name: str, kind: str, after: str, properties: Json, drop: list[str]) -> str:
        properties = {"Distributed Cache Service": "cache", **properties}
        processor = item("processors", name, properties, type=kind, auto_terminate=drop)
        return link(after, "success", name) + processor

    def keyed(key: str, **more: str) -> dict[str, str]:
        return {"Cache Entry Identifier": key, **more}

    shared = share(nifi, server)
    described = {"FlowFile Description": "grüß dich", "Age Off Duration": "1 hour"}
    into = {"Put Cache Value In Attribute": "got"}
    flow = batch("write", 1, {"Custom Text": "ours", "Data Format": "Text"})
    flow += step("put", "PutDistributedMapCache", "write", keyed("a"), ["failure"])
    flow += step(
        "mark", "DetectDuplicate", "put", keyed("x", **described), ["duplicate", "failure"]
    )
    flow += end("mark", "non-duplicate", "marked") + batch("read", 1)
    flow += step(
        "get", "FetchDistributedMapCache", "read", keyed("a,b", **into), ["not-found", "failure"]
    )
    flow += step(
        "look", "DetectDuplicate", "get", keyed("y", **described), ["non-duplicate", "failure"]
    )
    flow += link("look", "duplicate", "judge") + end("judge", "right", "right")
    all_read = "${got.a:append(${got.b}):append(${original.flowfile.description})"
    keys: Json = {"type": "RouteOnAttribute", "auto_terminate": ["unmatched"]}
    flow += item(
        "processors", "judge", {"right": all_read + ":equals('ourstheirsservus')}"}, **keys
    )
    shared.serve(sluice, flow)
    fire(sluice, "write")
    until(lambda: sluice.queued("marked") == 1)

    source = shared.generator(1, {"generate-ff-custom-text": "theirs"})
    put = shared.step(source, "PutDistributedMapCache", keyed("b"), ["failure"])
    servus = keyed("y", **{"FlowFile Description": "servus"})
    mark = shared.step(put, "DetectDuplicate", servus, ["duplicate", "failure"])
    get = shared.step(
        put, "FetchDistributedMapCache", keyed("a,b", **into), ["not-found", "failure"]
    )
    look = shared.step(
        get, "DetectDuplicate", keyed("x", **described), ["non-duplicate", "failure"]
    )
    right = {"right": all_read + ":equals('ourstheirsgrüß dich')}"}
    judge = nifi.processor("RouteOnAttribute", right, ["unmatched"])
    nifi.connect(look, ["duplicate"], judge)
    ends = [shared.end(mark, "non-duplicate"), shared.end(judge, "right")]
    nifi.start(put, mark, get, look, judge)
    nifi.set_state(source, "RUN_ONCE")
    until(lambda: all(nifi.queued(queue) == 1 for queue in ends))
    fire(sluice, "read")
    until(lambda: sluice.queued("right") == 1)
