"""Adds the package to a build. It lies in the folder above in the repository, and in this one in an sdist."""

from pathlib import Path

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

PACKAGE = "langgraph_trimemory"


class PackageHook(BuildHookInterface):
    def initialize(self, version: str, build_data: dict) -> None:
        here = Path(self.root)
        source = here if (here / PACKAGE).is_dir() else here.parent
        build_data["force_include"][str(source / PACKAGE)] = PACKAGE
