"""Site-to-Site with a real NiFi, as its client and as its server, and through a real proxy."""

import random
import shutil
from collections.abc import Callable, Iterator
from itertools import product
from pathlib import Path

import pytest

import peer
from certificates import Identity, identity
from rest import Component, NiFi, until
from sluice import Sluice
from tools import Debian, Need, free_port, serving

NEEDS: list[Need] = [peer, Debian("tinyproxy-bin", "tinyproxy")]

FILES = {
    "empty": b"",
    "random": random.Random(1).randbytes(1_500_000),
    "text": "grüße, 世界\r\n".encode() * 20_000,
    **{f"small-{number}": b"%d" % number for number in range(20)},
}
NOTE = 'grüße, 世界 🌍 "quoted"\ttabbed'
# The folder that a FlowFile ends in is named after this attribute, which so must survive too.
FOLDER = "${note}"
MODES = {
    f"{transport}-{'compressed' if compress else 'plain'}": (transport, compress)
    for transport, compress in product(("raw", "http"), (False, True))
}


@pytest.fixture(params=["nifi", "secure_nifi"])
def either_nifi(request: pytest.FixtureRequest) -> NiFi:
    nifi: NiFi = request.getfixturevalue(request.param)
    return nifi


def supply(folder: Path) -> None:
    """The folder must not be watched yet."""
    folder.mkdir(parents=True)
    for name, content in FILES.items():
        (folder / name).write_bytes(content)


def expect_files(folder: Path) -> None:
    until(lambda: all((folder / NOTE / name).exists() for name in FILES), seconds=120)
    for name, content in FILES.items():
        assert (folder / NOTE / name).read_bytes() == content, folder / name


def tls_service(own: Identity) -> str:
    return f"""
        [services.tls]
        type = "PEMEncodedSSLContextProvider"
        properties."Certificate Chain Location" = "{own.certificate}"
        properties."Private Key Location" = "{own.key}"
        properties."Certificate Authorities" = "{own.authority}"
    """


def round_trip(name: str, url: str, settings: str, push: str, pull: str) -> str:
    """Our flow from the folder in/NAME, through a remote's two ports, to out/NAME."""
    return f"""
        [remote-groups.{name}]
        urls = ["{url}"]
        yield = "1 sec"
        batch-count = 7
        {settings}
        [processors.get-{name}]
        type = "GetFile"
        properties."Input Directory" = "in/{name}"
        [processors.note-{name}]
        type = "UpdateAttribute"
        properties.note = '{NOTE}'
        [processors.put-{name}]
        type = "PutFile"
        auto-terminate = ["success", "failure"]
        properties.Directory = "out/{name}/{FOLDER}"
        [connections.got-{name}]
        from = "get-{name}"
        relationships = ["success"]
        to = "note-{name}"
        [connections.push-{name}]
        from = "note-{name}"
        relationships = ["success"]
        to = "{name}"
        to-port = "{push}"
        [connections.pull-{name}]
        from = "{name}"
        from-port = "{pull}"
        to = "put-{name}"
    """


def our_echoes(names: list[str], http: int, settings: str = "") -> str:
    """Our flow in which what enters the input port NAME leaves by the output port NAME."""
    flow = f"[site-to-site]\nhttp = {http}\nraw = {free_port()}\n{settings}\n"
    for name in names:
        flow += f"""
            [ports.in-{name}]
            name = "{name}"
            direction = "input"
            remote = true
            [ports.out-{name}]
            name = "{name}"
            direction = "output"
            remote = true
            [connections.echo-{name}]
            from = "in-{name}"
            to = "out-{name}"
        """
    return flow


def add_echo(nifi: NiFi, name: str) -> tuple[Component, Component]:
    inlet, outlet = nifi.public_port("input-ports", name), nifi.public_port("output-ports", name)
    nifi.connect(inlet, [], outlet)
    nifi.start(inlet, outlet)
    return inlet, outlet


def test_we_send_to_nifi_and_pull_from_it(either_nifi: NiFi, sluice: Sluice) -> None:
    nifi = either_nifi
    flow = tls_service(peer.client(nifi.home)) if nifi.tls else ""
    for name, (transport, compress) in MODES.items():
        inlet, _ = add_echo(nifi, name)
        settings = f'transport = "{transport}"\ncompression = {str(compress).lower()}\n'
        settings += 'ssl-context = "tls"' if nifi.tls else ""
        flow += round_trip(name, f"{nifi.url}/nifi", settings, push=inlet.id, pull=name)
        supply(sluice.folder / "in" / name)
    sluice.serve(flow)
    for name in MODES:
        expect_files(sluice.folder / "out" / name)
    until(lambda: all(sluice.component(name)["remote"]["state"] == "idle" for name in MODES))
    for name in MODES:
        (node,) = sluice.component(name)["remote"]["peers"]
        assert (node["transferred"], node["last_error"]) == (2 * len(FILES), None)


def test_nifi_sends_to_us_and_pulls_from_us(either_nifi: NiFi, sluice: Sluice) -> None:
    nifi, http = either_nifi, free_port()
    tls = 'ssl-context = "tls"' + tls_service(identity(nifi.home / "tls", "sluice"))
    sluice.serve(our_echoes(list(MODES), http, tls if nifi.tls else ""))
    until(lambda: all(sluice.component(f"out-{name}")["state"] == "running" for name in MODES))
    url = f"{'https' if nifi.tls else 'http'}://127.0.0.1:{http}/nifi"
    for name, (transport, compress) in MODES.items():
        source, target = sluice.folder / "in" / name, sluice.folder / "out" / name
        supply(source)
        group = nifi.remote_group(url, transport.upper())
        batch = {"useCompression": compress, "batchSettings": {"count": 7}}
        push = nifi.remote_port(group, "input-ports", name, **batch)
        pull = nifi.remote_port(group, "output-ports", name, **batch)
        get = nifi.processor("GetFile", {"Input Directory": str(source)})
        note = nifi.processor("UpdateAttribute", {"note": NOTE})
        put = nifi.processor("PutFile", {"Directory": f"{target}/{FOLDER}"}, ["success", "failure"])
        nifi.connect(get, ["success"], note)
        nifi.connect(note, ["success"], push)
        nifi.connect(pull, [], put)
        nifi.set_state(group, "TRANSMITTING")
        nifi.start(put, note, get)
    for name in MODES:
        expect_files(sluice.folder / "out" / name)
        wait_until_empty(sluice, f"echo-{name}")
        assert sluice.component(f"out-{name}")["taken"] == len(FILES)
    assert "undone" not in sluice.log()


def wait_until_empty(sluice: Sluice, connection: str) -> None:
    until(lambda: sluice.queued(connection) == 0)


@pytest.mark.parametrize("transport", ["raw", "http"])
def test_we_name_what_nifi_holds_against_us(nifi: NiFi, sluice: Sluice, transport: str) -> None:
    def becomes(state: str, words: str) -> None:
        until(lambda: sluice.component("hq")["remote"]["state"] == state)
        until(lambda: any(words in stall["reason"] for stall in sluice.ask("why")))

    name = f"narrow-{transport}"
    sluice.serve(f"""
        remote-groups.hq.urls = ["http://127.0.0.1:{free_port()}", "{nifi.url}/nifi"]
        remote-groups.hq.transport = "{transport}"
        remote-groups.hq.yield = "200 ms"
        remote-groups.hq.batch-count = 2
        processors.make.type = "GenerateFlowFile"
        processors.make.schedule = "1 day"
        processors.make.properties."Batch Size" = 10
        [connections]
        up = {{ from = "make", relationships = ["success"], to = "hq", to-port = "{name}" }}
    """)
    becomes("refused", f'no input port "{name}"')
    port = nifi.public_port("input-ports", name)
    queue = nifi.connect(port, [], nifi.add("funnels"), backPressureObjectThreshold=3)
    becomes("retrying", "stopped")
    nifi.start(port)
    becomes("remote-full", "remote full")
    assert (nifi.queued(queue), sluice.queued("up")) == (4, 6)


@pytest.fixture
def proxy(tmp_path: Path) -> Iterator[tuple[int, Path]]:
    """Its port and its log."""
    port, log, settings = free_port(), tmp_path / "proxy.log", tmp_path / "tinyproxy.conf"
    settings.write_text(f'Listen 127.0.0.1\nPort {port}\nLogLevel Connect\nLogFile "{log}"\n')
    command = [str(shutil.which("tinyproxy")), "-d", "-c", str(settings)]
    with serving(command, port, tmp_path / "proxy.out"):
        yield port, log


def through(port: int) -> str:
    return f'transport = "http"\nproxy-host = "127.0.0.1"\nproxy-port = {port}\n'


def test_a_proxy_carries_http_to_nifi(
    either_nifi: NiFi, sluice: Sluice, proxy: tuple[int, Path]
) -> None:
    nifi, (port, log) = either_nifi, proxy
    add_echo(nifi, "proxied")
    tls = 'ssl-context = "tls"' + tls_service(peer.client(nifi.home)) if nifi.tls else ""
    supply(sluice.folder / "in/hq")
    sluice.serve(round_trip("hq", f"{nifi.url}/nifi", through(port) + tls, "proxied", "proxied"))
    expect_files(sluice.folder / "out/hq")
    seen = f"CONNECT {nifi.url.removeprefix('https://')}" if nifi.tls else "/flow-files"
    assert seen in log.read_text()


def test_a_proxy_carries_http_between_two_of_us(
    new_sluice: Callable[[], Sluice], proxy: tuple[int, Path]
) -> None:
    server, client, http, (port, log) = new_sluice(), new_sluice(), free_port(), proxy
    server.serve(our_echoes(["echo"], http))
    supply(client.folder / "in/hq")
    client.serve(round_trip("hq", f"http://127.0.0.1:{http}", through(port), "echo", "echo"))
    expect_files(client.folder / "out/hq")
    requests = [line for line in log.read_text().splitlines() if "/flow-files" in line]
    assert all(any(method in line for line in requests) for method in ("POST", "GET"))
