"""Servers that hold signals, and pieces of flows that use them."""

import json
import socket
import struct
import subprocess
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from certificates import Identity
from rest import Json, until
from sluice import Sluice
from tools import Conda, free_port, serving

VALKEY = Conda("valkey-server")


@dataclass(frozen=True)
class Valkey:
    port: int
    process: subprocess.Popen[bytes]

    def ask(self, *command: str) -> Json:
        program = [str(VALKEY.folder / "bin/valkey-cli"), "-p", str(self.port), "--json", "-2"]
        ran = subprocess.run([*program, *command], capture_output=True, check=True, timeout=60)
        return json.loads(ran.stdout)

    def counts(self, key: str) -> dict[str, int]:
        return dict(json.loads(self.ask("GET", key) or '{"counts":{}}')["counts"])


@contextmanager
def valkey(
    folder: Path, *settings: str, port: int | None = None, options: Sequence[str] = ()
) -> Iterator[Valkey]:
    """Started again on the same port, it finds its files."""
    port = port or free_port()
    home = folder / f"valkey-{port}"
    home.mkdir(exist_ok=True)
    lines = ["bind 127.0.0.1", f"port {port}", *settings]
    (home / "valkey.conf").write_text("\n".join(lines))
    command = [str(VALKEY.folder / "bin/valkey-server"), "valkey.conf", *options]
    with serving(command, port, home / "log") as process:
        yield Valkey(port, process)


def map_cache_get(port: int, key: str) -> bytes:
    with socket.create_connection(("127.0.0.1", port), timeout=60) as link:
        replies = link.makefile("rb")
        link.sendall(b"NiFi" + struct.pack(">i", 3))
        assert replies.read(1) == bytes([20])
        link.sendall(b"\0\x03get" + struct.pack(">i", len(key)) + key.encode("ascii"))
        return replies.read(*struct.unpack(">i", replies.read(4)))


def item(table: str, name: str, properties: dict[str, Json] | None = None, **keys: Json) -> str:
    """One table of a flow file. An underscore in a key stands for a dash."""
    lines = [f"{key.replace('_', '-')} = {json.dumps(value)}" for key, value in keys.items()]
    lines += [f'properties."{key}" = {json.dumps(it)}' for key, it in (properties or {}).items()]
    return "\n".join([f"[{table}.{name}]", *lines, ""])


def link(source: str, relationship: str, to: str, name: str | None = None) -> str:
    """A connection without a limit, named for where it leads."""
    keys: Json = {"from": source, "relationships": [relationship], "to": to, "max_count": 0}
    return item("connections", name or f"to-{to}", **keys)


def end(source: str, relationship: str, name: str) -> str:
    """A queue that keeps what arrives."""
    return item("funnels", f"{name}-end") + link(source, relationship, f"{name}-end", name)


def tls_files(identity: Identity) -> dict[str, str]:
    """The properties of an SSL context, ours or NiFi's."""
    return {
        "Private Key Source": "FILES",
        "Private Key Location": str(identity.key),
        "Certificate Chain Location": str(identity.certificate),
        "Certificate Authorities Source": "PROPERTIES",
        "Certificate Authorities": str(identity.authority),
    }


def redis_cache(address: str, pool: dict[str, Json] | None = None, ttl: str = "0 sec") -> str:
    properties = {"Connection String": address, **(pool or {})}
    client = {"Redis Connection Pool": "pool", "TTL": ttl}
    return item("services", "pool", properties, type="RedisConnectionPoolService") + item(
        "services", "cache", client, type="RedisDistributedMapCacheClientService"
    )


def map_cache_client(port: int, more: dict[str, str] | None = None) -> str:
    properties = {"Server Hostname": "localhost", "Server Port": port, **(more or {})}
    return item("services", "cache", properties, type="MapCacheClientService")


def map_cache_server(port: int, more: dict[str, str] | None = None) -> str:
    return item("services", "server", {"Port": port, **(more or {})}, type="MapCacheServer")


def batch(name: str, count: int, properties: dict[str, str] | None = None) -> str:
    """Makes `count` FlowFiles each time `fire` names it."""
    settings = {"Batch Size": count, **(properties or {})}
    keys = {"type": "GenerateFlowFile", "schedule": "1 day", "state": "stopped"}
    return item("processors", name, settings, **keys)


def fire(sluice: Sluice, name: str) -> None:
    before = sluice.component(name)["routed"]["success"]
    sluice.ask("start", name)
    until(lambda: sluice.component(name)["routed"]["success"] > before)
    sluice.ask("stop", name)


def notify(name: str, key: str, properties: dict[str, Json] | None = None, **keys: Json) -> str:
    settings = {"Release Signal Identifier": key, "Distributed Cache Service": "cache"}
    keys = {"type": "Notify", "auto_terminate": ["success", "failure"], **keys}
    return item("processors", name, {**settings, **(properties or {})}, **keys)


def wait(name: str, key: str, properties: dict[str, Json] | None = None, **keys: Json) -> str:
    settings = {"Release Signal Identifier": key, "Distributed Cache Service": "cache"}
    keys = {"type": "Wait", "auto_terminate": ["expired", "failure"], **keys}
    return item("processors", name, {**settings, **(properties or {})}, **keys)


def gate(waiters: int, key: str = "K") -> str:
    """Firing `waiters` feeds the Wait `gate`, which leads to the queue `passed`."""
    feed = batch("waiters", waiters) + link("waiters", "success", "gate")
    return feed + wait("gate", key) + end("gate", "success", "passed")


def signaller(signals: int, key: str = "K") -> str:
    """Firing `signals` sends that many through `notify`."""
    return batch("signals", signals) + link("signals", "success", "notify") + notify("notify", key)


def gates(sluice: Sluice) -> dict[str, Json]:
    return {gate["key"]: gate for gate in sluice.ask("gate", "list")}


def complaints(sluice: Sluice) -> list[str]:
    return [line for line in sluice.log().splitlines() if "WARN" in line or "ERROR" in line]
