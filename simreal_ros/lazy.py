"""A package's public names, imported on first use."""

import importlib
from collections.abc import Callable
from typing import Any


def loader(package: str, names_by_module: dict[str, list[str]]) -> Callable[[str], Any]:
    """The `__getattr__` of `package`. The modules are named relative to it."""

    def load(name: str) -> Any:
        for module, names in names_by_module.items():
            if name in names:
                return getattr(importlib.import_module(f"{package}.{module}"), name)
        raise AttributeError(f"module {package!r} has no attribute {name!r}")

    return load
