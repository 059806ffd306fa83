"""The client's source is part of coview's own. A build takes it from the checkout."""

from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

_PACKAGES = {"lib/coview/client": "coview/client", "protos/coview/v1": "coview/v1"}


class TakeFromCheckout(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        # A source distribution has them already.
        if not Path(self.root, "coview").is_dir():
            for source, package in _PACKAGES.items():
                build_data["force_include"][f"../../{source}"] = package
