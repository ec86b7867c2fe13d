"""A Wait/Notify fan-in gives the same output on both sides of an import, and of an export."""

import json
from pathlib import Path

import peer
from rest import ROOT, Json, NiFi, until
from sluice import Sluice
from tools import Need, free_port

NEEDS: list[Need] = [peer]

EXAMPLE = Path(__file__).parents[2] / "examples" / "fan-in.toml"
FILES = {"a.csv": "id\n1\n2\n3\n", "b.csv": "id\n4\n", "c.csv": "id\n5\n6\n"}


def output(folder: Path) -> dict[str, str]:
    return {file.name: file.read_text() for file in folder.glob("[!.]*")}


def feed(folder: Path) -> None:
    """Each file appears whole."""
    folder.mkdir(exist_ok=True)
    for name, text in FILES.items():
        (folder / ".part").write_text(text)
        (folder / ".part").rename(folder / name)


def build_fan_in(nifi: NiFi, folder: Path) -> Json:
    """Starts one in a way that NiFi's users do, with `wait` looped back, and downloads it."""
    port = str(free_port())
    nifi.service("MapCacheServer", {"Port": port})
    client = nifi.service(
        "MapCacheClientService", {"Server Hostname": "localhost", "Server Port": port}
    )
    gate = {"release-signal-id": "${fragment.identifier}", "distributed-cache-service": client}
    get = nifi.processor("GetFile", {"Input Directory": str(folder / "in")})
    lines = {"Line Split Count": "1", "Header Line Count": "1"}
    split = nifi.processor("SplitText", lines, ["failure"])
    name = nifi.processor("UpdateAttribute", {"filename": "${filename}.${fragment.index}"})
    row = nifi.processor("PutFile", {"Directory": str(folder / "done")}, ["failure"])
    notify = nifi.processor("Notify", gate, ["success", "failure"])
    target = {**gate, "target-signal-count": "${fragment.count}"}
    wait = nifi.processor("Wait", target, ["expired", "failure"])
    counted = nifi.processor("UpdateAttribute", {"filename": "${filename}=${wait.counter.total}"})
    put = nifi.processor("PutFile", {"Directory": str(folder / "done")}, ["success", "failure"])
    for source, relationship, to in [
        (get, "success", split),
        (split, "splits", name),
        (name, "success", row),
        (row, "success", notify),
        (split, "original", wait),
        (wait, "wait", wait),
        (wait, "success", counted),
        (counted, "success", put),
    ]:
        nifi.connect(source, [relationship], to)
    definition = nifi.call("GET", f"process-groups/{nifi.call('GET', ROOT)['id']}/download")
    nifi.start(put, counted, wait, notify, row, name, split, get)
    # The root group also holds what other suites left there.
    ours = {each.id for each in (get, split, name, row, notify, wait, counted, put)}
    root = definition["flowContents"]
    root["processors"] = [p for p in root["processors"] if p["instanceIdentifier"] in ours]
    root["connections"] = [
        each for each in root["connections"] if each["source"].get("instanceIdentifier") in ours
    ]
    root["controllerServices"] = [
        each for each in root["controllerServices"] if port in each["properties"].values()
    ]
    for others in ("inputPorts", "outputPorts", "remoteProcessGroups", "processGroups", "funnels"):
        root[others] = []
    # So that the import can run beside NiFi, and cannot lean on NiFi's cache server.
    return json.loads(json.dumps(definition).replace(f'"{port}"', f'"{free_port()}"'))


def test_a_fan_in_built_in_nifi_gives_the_same_output_here(
    nifi: NiFi, sluice: Sluice, tmp_path: Path
) -> None:
    feed(tmp_path / "in")
    definition = build_fan_in(nifi, tmp_path)
    until(lambda: len(output(tmp_path / "done")) == 9)
    nifi.stop_all()
    theirs = output(tmp_path / "done")
    assert theirs["a.csv=3"] == FILES["a.csv"]

    moved = json.dumps(definition).replace(str(tmp_path), str(sluice.folder))
    (sluice.folder / "flow.json").write_text(moved)
    report = sluice.ask("import", "flow.json")
    assert (report["processors"], report["connections"]) == (8, 8)
    assert report["unsupported"] == report["problems"] == []
    feed(sluice.folder / "in")
    sluice.serve()
    sluice.ask("start", *report["stopped"])
    until(lambda: len(output(sluice.folder / "done")) == 9)
    assert output(sluice.folder / "done") == theirs


def test_the_fan_in_example_gives_the_same_output_in_nifi(nifi: NiFi, sluice: Sluice) -> None:
    feed(sluice.folder / "in")
    sluice.serve(EXAMPLE.read_text())
    until(lambda: len(output(sluice.folder / "done")) == len(FILES))

    # Relative paths start at NiFi's own folder.
    feed(nifi.home / "in")
    assert sluice.ask("export", "flow.toml", "-o", "flow.json")["unsupported"] == []
    group = nifi.add("process-groups", name="fan-in", position={"x": 0, "y": 0})
    definition = json.loads((sluice.folder / "flow.json").read_text())
    revision = nifi.call("GET", str(group))["revision"]
    body = {"processGroupRevision": revision, "versionedFlowSnapshot": definition}
    nifi.call("PUT", f"{group}/flow-contents", body)

    def services() -> set[str]:
        listed = nifi.call("GET", f"flow/{group}/controller-services?includeAncestorGroups=false")
        return {each["component"]["state"] for each in listed["controllerServices"]}

    def enable() -> bool:
        nifi.call("PUT", f"flow/{group}/controller-services", {"id": group.id, "state": "ENABLED"})
        return services() == {"ENABLED"}

    def start() -> bool:
        nifi.call("PUT", f"flow/{group}", {"id": group.id, "state": "RUNNING"})
        return bool(nifi.call("GET", str(group))["runningCount"] == 6)

    until(enable, pause=1)
    until(start, pause=1)
    until(lambda: len(output(nifi.home / "done")) == len(FILES))
    assert output(nifi.home / "done") == output(sluice.folder / "done") == FILES
