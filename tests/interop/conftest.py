"""Fixtures for every suite. Each NiFi starts when first asked for, and serves the whole run."""

from collections.abc import Callable, Iterator
from pathlib import Path

import pytest

from peer import QUICK_START, running
from rest import NiFi
from sluice import Sluice
from tools import free_port


def shared_nifi(home: Path, *, tls: bool) -> Iterator[NiFi]:
    settings = {"nifi.remote.input.socket.port": str(free_port())}
    with running(home, settings, tls=tls, java_options=QUICK_START) as nifi:
        yield nifi


@pytest.fixture(scope="session")
def running_nifi(tmp_path_factory: pytest.TempPathFactory) -> Iterator[NiFi]:
    yield from shared_nifi(tmp_path_factory.mktemp("nifi"), tls=False)


@pytest.fixture(scope="session")
def running_secure_nifi(tmp_path_factory: pytest.TempPathFactory) -> Iterator[NiFi]:
    yield from shared_nifi(tmp_path_factory.mktemp("secure-nifi"), tls=True)


@pytest.fixture
def nifi(running_nifi: NiFi) -> Iterator[NiFi]:
    """What a test adds is stopped after it, but stays: give ports names of their own."""
    yield running_nifi
    running_nifi.stop_all()


@pytest.fixture
def secure_nifi(running_secure_nifi: NiFi) -> Iterator[NiFi]:
    """Like `nifi`, under mutual TLS. `peer.client(secure_nifi.home)` has the PEM files."""
    yield running_secure_nifi
    running_secure_nifi.stop_all()


@pytest.fixture
def new_sluice(tmp_path: Path) -> Iterator[Callable[[], Sluice]]:
    """For tests with several runtimes. Their logs show when a test fails."""
    made: list[Sluice] = []

    def make() -> Sluice:
        made.append(Sluice(tmp_path / f"sluice-{len(made)}"))
        made[-1].folder.mkdir()
        return made[-1]

    yield make
    for each in made:
        each.kill()
        print(each.log())


@pytest.fixture
def sluice(new_sluice: Callable[[], Sluice]) -> Sluice:
    return new_sluice()
