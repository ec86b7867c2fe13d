"""Programs that suites need, and how to install them."""

import os
import shutil
import socket
import subprocess
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import Protocol

from rest import until

CACHE = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "sluicegate"
# Below the range that the system hands out, so that a port stays free until it is used.
PORTS = count(20_000)


class Need(Protocol):
    def install(self) -> None:
        """Does nothing if it is there already. The only step that has a network."""


@dataclass(frozen=True)
class Debian:
    """A package of the system, known by one of its programs."""

    package: str
    program: str

    def install(self) -> None:
        if shutil.which(self.program):
            return
        apt = [*(["sudo"] if os.geteuid() else []), "apt-get", "--quiet", "--quiet"]
        subprocess.run([*apt, "update"], check=True)
        subprocess.run([*apt, "install", "--no-install-recommends", self.package], check=True)


@dataclass(frozen=True)
class Conda:
    """A package of conda-forge, such as `openjdk=21`, in a folder of its own."""

    package: str

    @property
    def folder(self) -> Path:
        return CACHE / self.package.replace("=", "-")

    def install(self) -> None:
        if (self.folder / "ready").exists():
            return
        if not shutil.which("micromamba"):
            raise SystemExit(f"micromamba is needed to install {self.package}")
        shutil.rmtree(self.folder, ignore_errors=True)
        command = ["micromamba", "create", "--yes", "--quiet", "--channel", "conda-forge"]
        subprocess.run([*command, "--prefix", str(self.folder), self.package], check=True)
        (self.folder / "ready").touch()


def is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def free_port() -> int:
    return next(port for port in PORTS if not is_listening(port))


@contextmanager
def serving(
    command: Sequence[str | Path], port: int, log: Path
) -> Iterator[subprocess.Popen[bytes]]:
    """Runs a server in the log's folder, from when it listens on `port` until the block ends."""
    with log.open("a") as output:
        process = subprocess.Popen(command, cwd=log.parent, stdout=output, stderr=output)
    try:
        until(lambda: process.poll() is not None or is_listening(port))
        if process.poll() is not None:
            raise RuntimeError(f"{command[0]} did not start:\n{log.read_text()}")
        yield process
    finally:
        process.kill()
        process.wait()
