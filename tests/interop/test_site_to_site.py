"""Site-to-Site with a real NiFi."""

import peer
from rest import NiFi
from sluice import Sluice
from tools import Debian, Need

NEEDS: list[Need] = [peer, Debian("tinyproxy-bin", "tinyproxy")]


def test_nifi_lists_its_public_ports(nifi: NiFi, sluice: Sluice) -> None:
    nifi.public_port("input-ports", "listed")
    ports = nifi.call("GET", "site-to-site")["controller"]["inputPorts"]
    assert "listed" in [port["name"] for port in ports]
    sluice.serve("version = 1\n[funnels.end]\n")
    assert sluice.component("end")["state"] == "running"
