"""Runtimes that share their gates through a real Valkey."""

import json
import select
import signal
import socket
import socketserver
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from itertools import count, pairwise
from pathlib import Path

import pytest

import caches
from caches import Valkey, batch, end, fire, gate, gates, item, link, notify, signaller, valkey
from certificates import identity
from rest import Json, until
from sluice import Sluice
from tools import Need, free_port

NEEDS: list[Need] = [caches.VALKEY]

NewSluice = Callable[[], Sluice]
DURABLE = ("appendonly yes", "appendfsync always")
PERIOD = 2


@pytest.fixture
def server(tmp_path: Path) -> Iterator[Valkey]:
    with valkey(tmp_path) as running:
        yield running


def cache(server: Valkey) -> str:
    return caches.redis_cache(f"127.0.0.1:{server.port}")


def why(sluice: Sluice) -> str:
    return " ".join(stall["reason"] for stall in sluice.ask("why"))


def subscribers(server: Valkey) -> int:
    return int(server.ask("PUBSUB", "NUMSUB", "sluicegate:changes:0")[1])


def test_signals_count_exactly_while_a_runtime_is_killed_again_and_again(
    server: Valkey, new_sluice: NewSluice
) -> None:
    shares = {"victim": 34_000, "second": 33_000, "third": 33_000}
    runtimes = {name: new_sluice() for name in shares}
    for name, sluice in runtimes.items():
        # Slow at first, so that every kill comes in the middle of the work.
        slow = {"Signal Counter Name": name, "Signal Buffer Count": 50}
        flow = batch("signals", shares[name]) + link("signals", "success", "notify")
        flow += notify("notify", "K", slow, schedule="50 ms") + end("notify", "success", "sent")
        sluice.serve(cache(server) + flow)
        fire(sluice, "signals")

    def crash_after_a_swap() -> None:
        before = server.counts("K").get("victim")
        until(lambda: server.counts("K").get("victim") != before, pause=0)
        runtimes["victim"].kill()
        runtimes["victim"].serve()

    for _ in range(12):
        crash_after_a_swap()
    for sluice in runtimes.values():
        sluice.ask("set", "notify", "Signal Buffer Count", "4000")
    until(lambda: all(runtimes[name].queued("sent") == share for name, share in shares.items()))
    assert server.counts("K") == shares


def rate_limit(server: Valkey, out: Path) -> str:
    """Each FlowFile that passes is saved in a folder named for the time of its tick."""
    tick: Json = {"type": "GenerateFlowFile", "schedule": f"{PERIOD} sec", "primary_only": True}
    terms = {"Releasable FlowFile Count": 100, "Expiration Duration": "never"}
    save: Json = {"type": "PutFile", "auto_terminate": ["success", "failure"]}
    return "".join(
        [
            'name = "limited"\ncluster = "cache"\n' + cache(server),
            item("processors", "tick", {"tick": "${now():toNumber()}"}, **tick),
            link("tick", "success", "refill"),
            notify("refill", "K", {"Signal Mode": "set", "Attribute Cache Regex": "tick"}),
            batch("waiters", 2_000) + link("waiters", "success", "gate"),
            caches.wait("gate", "K", terms) + link("gate", "success", "save"),
            item("processors", "save", {"Directory": f"{out}/${{tick}}"}, **save),
        ]
    )


def test_three_runtimes_pass_exactly_100_a_period(tmp_path: Path, new_sluice: NewSluice) -> None:
    out, port, runtimes = tmp_path / "out", free_port(), [new_sluice() for _ in range(3)]

    def passed() -> dict[int, int]:
        return {int(tick.name): len(list(tick.glob("[!.]*"))) for tick in out.glob("*")}

    def await_periods(periods: int) -> None:
        before = len(passed())
        until(lambda: len(passed()) >= before + periods)

    def ticks(sluice: Sluice) -> int:
        return int(sluice.component("tick")["routed"]["success"])

    with valkey(tmp_path, *DURABLE, port=port) as server:
        for sluice in runtimes:
            sluice.serve(rate_limit(server, out))
        until(lambda: sum(map(ticks, runtimes)) >= 3)
        assert server.counts("K") == {"default": 1}, "quiet periods save nothing up"
        for sluice in runtimes:
            fire(sluice, "waiters")
        await_periods(2)

    until(lambda: all(f"Redis at 127.0.0.1:{port}" in why(sluice) for sluice in runtimes))
    time.sleep(3 * PERIOD)

    with valkey(tmp_path, *DURABLE, port=port) as server:

        def holder() -> int:
            return int(json.loads(server.ask("GET", "sluicegate:primary:limited:tick"))["holder"])

        await_periods(2)
        until(lambda: not any("Redis at" in why(sluice) for sluice in runtimes))
        before = list(map(ticks, runtimes))
        until(lambda: list(map(ticks, runtimes)) != before)
        (primary,) = (it for it, old in zip(runtimes, before, strict=True) if ticks(it) > old)
        dead = holder()
        primary.kill()
        until(lambda: holder() != dead, seconds=10)
        # It may have died with passes in hand.
        primary.serve()
        await_periods(1)
        for sluice in runtimes:
            sluice.ask("stop", "tick")
        until(lambda: all(sluice.queued("to-refill") == 0 for sluice in runtimes))
        until(lambda: server.counts("K") == {} and all(n >= 100 for n in passed().values()))
        until(lambda: all(sluice.queued("to-save") == 0 for sluice in runtimes))

    assert set(passed().values()) == {100}
    # A tick is stamped a moment after it is claimed, and on a busy machine that moment varies.
    assert min(b - a for a, b in pairwise(sorted(passed()))) > PERIOD * 1000 / 2


def test_the_rate_limit_example_sends_100_in_all(server: Valkey, new_sluice: NewSluice) -> None:
    examples = Path(__file__).parents[2] / "examples"
    headquarters, edges = new_sluice(), [new_sluice(), new_sluice()]
    headquarters.serve((examples / "headquarters.toml").read_text())
    for edge in edges:
        (edge.folder / "in").mkdir()
        for number in range(70):
            (edge.folder / "in" / f"{edge.folder.name}-{number}").write_text("data")
        edge.serve((examples / "rate-limit.toml").read_text().replace("6379", str(server.port)))
    until(lambda: len(list(headquarters.folder.glob("out/[!.]*"))) == 100)
    until(lambda: sum(gates(edge)["quota"]["waiting"] for edge in edges) == 40)
    assert server.counts("quota") == {}


def test_every_entry_that_nifi_stored_is_read_rightly(server: Valkey, sluice: Sluice) -> None:
    lines = Path(__file__).with_name("signals.jsonl").read_text().splitlines()
    stored = {f"entry-{number}": json.loads(line)["stored"] for number, line in enumerate(lines)}
    for key, text in stored.items():
        server.ask("SET", key, text)
    server.ask("SET", "unrelated", "not a signal")
    server.ask("LPUSH", "list", "nor this")
    expected = {}
    for key, entry in ((key, json.loads(text)) for key, text in stored.items()):
        # NiFi's total takes in its negative `consumed` counter.
        state = (sum(entry["counts"].values()), entry["releasableCount"], entry["attributes"])
        if state[:2] != (0, 0):
            expected[key] = state
    assert len(expected) == len(lines) - 1

    flow = batch("waiters", 300 * len(lines)) + link("waiters", "success", "name")
    naming = {"key": f"entry-${{nextInt():mod({len(lines)})}}"}
    flow += item("processors", "name", naming, type="UpdateAttribute")
    flow += link("name", "success", "gate") + caches.wait("gate", "${key}")
    sluice.serve(cache(server) + flow + end("gate", "success", "passed"))
    until(lambda: gates(sluice).keys() >= expected.keys())
    shown = {
        key: (it["signals"], it["passes"], dict(it["attributes"]))
        for key, it in gates(sluice).items()
        if key
    }
    assert shown == expected
    fire(sluice, "waiters")
    passes = sum(max(signals, 0) + passes for signals, passes, _ in expected.values())
    until(lambda: sum(it["waiting"] for it in gates(sluice).values()) == 300 * len(lines) - passes)
    assert sluice.queued("passed") == passes


def test_operators_work_a_gate_from_any_runtime(server: Valkey, new_sluice: NewSluice) -> None:
    here, there = new_sluice(), new_sluice()
    for sluice in (here, there):
        sluice.serve(cache(server) + gate(3))
    until(lambda: subscribers(server) == 2)
    here.ask("gate", "hold", "gate")
    here.ask("gate", "signal", "K", "--delta", "2")
    fire(there, "waiters")
    until(
        lambda: [gates(there)["K"][it] for it in ("state", "signals", "waiting")] == ["held", 2, 3]
    )
    here.ask("gate", "auto", "gate")
    until(lambda: there.queued("passed") == 2)

    here.ask("gate", "signal", "stray")
    here.ask("gate", "ttl", "stray", "1 hour")
    here.ask("gate", "signal", "stray")
    assert 3_000 < server.ask("TTL", "stray") <= 3_600
    here.ask("gate", "reset", "stray")
    assert not server.ask("EXISTS", "stray")

    server.ask("CLIENT", "KILL", "TYPE", "pubsub")
    until(lambda: subscribers(server) == 2)
    (here.folder / "without.toml").write_text("[funnels.idle]")
    here.ask("apply", "without.toml")
    until(lambda: subscribers(server) == 1)


@contextmanager
def losing_replies(server: Valkey, lost: list[bytes]) -> Iterator[int]:
    """A port that leads to the server, but hangs up on the reply to every other swap."""
    swaps = count()

    class Relay(socketserver.BaseRequestHandler):
        def handle(self) -> None:
            doomed = False
            with suppress(OSError), socket.create_connection(("127.0.0.1", server.port)) as onward:
                while True:
                    source = select.select([self.request, onward], [], [])[0][0]
                    if not (data := source.recv(1 << 16)):
                        return
                    if source is onward and doomed:
                        return lost.append(data)
                    doomed = doomed or (b"Compare-and-swap" in data and next(swaps) % 2 == 0)
                    (self.request if source is onward else onward).sendall(data)

    with socketserver.ThreadingTCPServer(("127.0.0.1", port := free_port()), Relay) as relay:
        relay.daemon_threads = True
        threading.Thread(target=relay.serve_forever, daemon=True).start()
        try:
            yield port
        finally:
            relay.shutdown()


def test_lost_replies_neither_lose_nor_double_anything(server: Valkey, sluice: Sluice) -> None:
    lost: list[bytes] = []
    hasty: Json = {"schedule": "1 ms", "yield": "10 ms"}
    flow = batch("signals", 1_000) + link("signals", "success", "notify")
    flow += notify("notify", "K", {"Signal Buffer Count": 50}, **hasty)
    flow += batch("waiters", 900) + link("waiters", "success", "gate")
    flow += caches.wait("gate", "K", {"Wait Buffer Count": 50}, **hasty)
    with losing_replies(server, lost) as port:
        sluice.serve(
            caches.redis_cache(f"127.0.0.1:{port}") + flow + end("gate", "success", "passed")
        )
        fire(sluice, "signals")
        until(lambda: sluice.queued("to-notify") == 0)
        assert server.counts("K") == {"default": 1_000}
        while_signalling = len(lost)
        fire(sluice, "waiters")
        until(lambda: sluice.queued("passed") == 900)
    assert server.counts("K") == {"default": 100}
    assert 10 <= while_signalling < len(lost)


@pytest.mark.parametrize("settings", [[], ['rename-command MSETEX ""']], ids=["new", "old"])
def test_large_rounds_that_collide_count_exactly_and_keep_times_to_live(
    tmp_path: Path, new_sluice: NewSluice, settings: list[str]
) -> None:
    keys, runtimes = 2_500, [new_sluice(), new_sluice()]
    flow = batch("signals", 8 * keys) + link("signals", "success", "name")
    naming = {"key": f"key-${{nextInt():mod({keys})}}"}
    flow += item("processors", "name", naming, type="UpdateAttribute")
    flow += link("name", "success", "notify") + notify("notify", "${key}")
    with valkey(tmp_path, *settings) as server:
        server.ask("SET", "key-7", '{"counts":{}}', "EX", "3600")
        for sluice in runtimes:
            sluice.serve(cache(server) + flow)
        for sluice in runtimes:
            fire(sluice, "signals")
        until(lambda: all(it.component("notify")["taken"] == 8 * keys for it in runtimes))
        stored = server.ask("MGET", *(f"key-{number}" for number in range(keys)))
        assert {json.loads(text)["counts"]["default"] for text in stored} == {16}
        assert 3_000 < server.ask("TTL", "key-7") <= 3_600
        assert server.ask("TTL", "key-8") == -1


def test_a_key_of_another_type_stops_a_notify(server: Valkey, sluice: Sluice) -> None:
    server.ask("LPUSH", "K", "not a signal")
    sluice.serve(cache(server) + signaller(3))
    fire(sluice, "signals")
    until(lambda: "WRONGTYPE" in why(sluice) and "the key K" in why(sluice))
    assert (server.ask("TYPE", "K"), sluice.queued("to-notify")) == ("list", 3)


def test_a_frozen_server_is_reported_and_waited_out(server: Valkey, sluice: Sluice) -> None:
    services = caches.redis_cache(f"127.0.0.1:{server.port}", {"Communication Timeout": "500 ms"})
    sluice.serve(services + signaller(10))
    server.process.send_signal(signal.SIGSTOP)
    fire(sluice, "signals")
    until(lambda: "did not answer in time" in why(sluice))
    server.process.send_signal(signal.SIGCONT)
    until(lambda: sluice.queued("to-notify") == 0)
    assert server.counts("K") == {"default": 10}


def test_a_user_with_a_password_over_tls(tmp_path: Path, new_sluice: NewSluice) -> None:
    own, port = identity(tmp_path / "pem", "valkey"), free_port()
    settings = [f"tls-port {port}", f"tls-ca-cert-file {own.authority}"]
    settings += [f"tls-cert-file {own.certificate}", f"tls-key-file {own.key}"]

    def start(password: str, folder: str) -> Sluice:
        pool = {"Username": "gates", "Password": password, "SSL Context Service": "tls"}
        files = caches.tls_files(identity(tmp_path / folder, "client"))
        flow = caches.redis_cache(f"localhost:{port}", {**pool, "Database Index": 3}, "1 hour")
        flow += item("services", "tls", files, type="PEMEncodedSSLContextProvider")
        sluice = new_sluice()
        sluice.serve(flow + gate(1) + signaller(3))
        fire(sluice, "signals")
        fire(sluice, "waiters")
        return sluice

    with valkey(tmp_path, *settings, "user gates on >right-one ~* &* +@all") as server:
        wrong, stranger = start("wrong-one", "pem"), start("right-one", "other-pem")
        until(lambda: "WRONGPASS" in why(wrong) and "certificate" in why(stranger))
        assert "wrong-one" not in wrong.log()
        sluice = start("right-one", "pem")
        until(lambda: sluice.queued("passed") == 1)
        assert json.loads(server.ask("-n", "3", "GET", "K"))["counts"] == {"default": 2}
        assert 3_000 < server.ask("-n", "3", "TTL", "K") <= 3_600


def test_gates_follow_a_sentinel_failover(tmp_path: Path, sluice: Sluice) -> None:
    with ExitStack() as stack:
        first = stack.enter_context(valkey(tmp_path, "repl-diskless-sync-delay 0"))
        second = stack.enter_context(valkey(tmp_path, f"replicaof 127.0.0.1 {first.port}"))
        until(lambda: second.ask("ROLE")[3] == "connected")
        watch = [f"sentinel monitor gates 127.0.0.1 {first.port} 1", "requirepass watcher"]
        watch += ["sentinel down-after-milliseconds gates 2000"]
        watch += ["sentinel failover-timeout gates 5000"]
        sentinel = stack.enter_context(valkey(tmp_path, *watch, options=["--sentinel"]))
        pool = {"Redis Mode": "Sentinel", "Sentinel Master": "gates"}
        addresses = f"127.0.0.1:{free_port()}, 127.0.0.1:{sentinel.port}"
        services = caches.redis_cache(addresses, {**pool, "Sentinel Password": "watcher"})
        sluice.serve(services + gate(15) + signaller(10))
        fire(sluice, "signals")
        until(lambda: second.counts("K") == {"default": 10})
        until(lambda: sentinel.ask("-a", "watcher", "SENTINEL", "REPLICAS", "gates"))

        first.process.kill()
        fire(sluice, "signals")
        fire(sluice, "waiters")
        until(lambda: sluice.queued("passed") == 15 and subscribers(second) == 1)
        assert second.counts("K") == {"default": 5}


def test_one_original_among_runtimes(server: Valkey, new_sluice: NewSluice) -> None:
    flow = batch("files", 5_000) + link("files", "success", "name")
    flow += item("processors", "name", {"key": "${nextInt()}"}, type="UpdateAttribute")
    detect = {"Cache Entry Identifier": "${key}", "Distributed Cache Service": "cache"}
    keys: Json = {"type": "DetectDuplicate", "state": "stopped", "auto_terminate": ["failure"]}
    flow += link("name", "success", "detect") + item("processors", "detect", detect, **keys)
    flow += end("detect", "non-duplicate", "new") + end("detect", "duplicate", "seen")
    runtimes = [new_sluice(), new_sluice()]
    for sluice in runtimes:
        sluice.serve(cache(server) + flow)
        fire(sluice, "files")
    until(lambda: all(sluice.queued("to-detect") == 5_000 for sluice in runtimes))
    runtimes[0].ask("start", "detect")
    until(lambda: server.ask("DBSIZE"), pause=0)
    runtimes[0].kill()
    runtimes[1].ask("start", "detect")
    runtimes[0].serve()
    until(lambda: all(sluice.queued("to-detect") == 0 for sluice in runtimes))
    assert [sum(it.queued(name) for it in runtimes) for name in ("new", "seen")] == [5_000, 5_000]
