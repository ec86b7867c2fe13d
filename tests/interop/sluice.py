"""The `sluice` binary, on a flow in a folder of its own."""

import json
import os
import subprocess
from dataclasses import dataclass
from pathlib import Path

from rest import Json, until


@dataclass
class Sluice:
    folder: Path
    process: subprocess.Popen[bytes] | None = None
    # A program that every command is run through, with its arguments.
    wrapper: tuple[str, ...] = ()

    def environment(self) -> dict[str, str]:
        data, state = str(self.folder / "data"), str(self.folder / "state")
        return {**os.environ, "SLUICE_DATA": data, "XDG_STATE_HOME": state}

    def run(self, *arguments: str) -> subprocess.CompletedProcess[str]:
        """Runs a command to its end, whatever its exit code."""
        return subprocess.run(
            [*self.wrapper, os.environ["SLUICE"], *arguments],
            cwd=self.folder,
            env=self.environment(),
            capture_output=True,
            text=True,
            timeout=120,
            check=False,
        )

    def ask(self, *arguments: str) -> Json:
        """The JSON of a command that must succeed."""
        ran = self.run(*arguments, "--json")
        assert ran.returncode == 0, f"sluice {arguments}: {ran.stdout}{ran.stderr}"
        return json.loads(ran.stdout)

    def serve(self, flow: str | None = None, *options: str) -> None:
        """Starts a runtime on this valid flow, or again on the last one, and waits for it."""
        if flow is not None:
            (self.folder / "flow.toml").write_text(flow)
            self.ask("validate", "flow.toml")
        with (self.folder / "sluice.log").open("a") as log:
            command = [*self.wrapper, os.environ["SLUICE"], "serve", "flow.toml", *options]
            self.process = process = subprocess.Popen(
                command, cwd=self.folder, env=self.environment(), stdout=log, stderr=log
            )
        until(lambda: process.poll() is not None or self.run("status").returncode == 0)
        assert process.poll() is None, self.log()

    def kill(self) -> None:
        """Like a crash."""
        if self.process:
            self.process.kill()
            self.process.wait()

    def log(self) -> str:
        log = self.folder / "sluice.log"
        return log.read_text() if log.exists() else ""

    def component(self, name: str) -> Json:
        return next(each for each in self.ask("status")["components"] if each["id"] == name)

    def queued(self, connection: str) -> int:
        queues = self.ask("status")["connections"]
        return int(next(each["count"] for each in queues if each["id"] == connection))
