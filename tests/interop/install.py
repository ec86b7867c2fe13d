"""Installs what the named suites list in their NEEDS."""

import sys
from importlib import import_module
from pathlib import Path

from tools import Debian, Need


def main() -> None:
    needs: list[Need] = [Debian("iproute2", "ip")]
    for suite in sys.argv[1:]:
        needs += import_module(Path(suite).stem).NEEDS
    for need in needs:
        need.install()


if __name__ == "__main__":
    main()
