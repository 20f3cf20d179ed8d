"""A host's records of the files that were copied to it, and of whose they are."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any, Iterable, NamedTuple

from agent import layout
from agent.jobs import owners


class Tree(NamedTuple):
    """What one SliceFiles has put in one folder."""

    name: str
    root: Path
    paths: list[str]
    mark: owners.Mark

    @property
    def folder(self) -> Path:
        return layout.home() / "files" / self.name


def read(file: Path) -> dict[str, Any]:
    return dict(json.loads(file.read_text())) if file.exists() else {}


def record(file: Path, root: Path, value: Any) -> None:
    """Sets one folder's entry in placed.json or owners.json. None takes it out."""
    with layout.mutex("trees"):
        entries = {**read(file), str(root): value}
        layout.write(file, json.dumps({key: entry for key, entry in entries.items() if entry is not None}))


def trees() -> list[Tree]:
    return [
        Tree(placed.parent.name, Path(root), paths, read(placed.with_name("owners.json")).get(root))
        for placed in sorted((layout.home() / "files").glob("*/placed.json"))
        for root, paths in read(placed).items()
    ]


def forget(tree: Tree) -> None:
    for file in ("placed.json", "owners.json"):
        record(tree.folder / file, tree.root, None)


def predecessors(name: str, root: Path, paths: Iterable[str], owner: owners.Owner) -> list[Tree]:
    """The trees that a copy takes the place of. One that is another's is refused."""
    wanted, found = {f"{root}/{path}" for path in paths}, []
    for tree in trees():
        shared = next((whole for path in tree.paths if (whole := f"{tree.root}/{path}") in wanted), None)
        # Version 1 kept its lists after a SliceFiles had gone, so an unmarked one of another name says nothing.
        if (tree.name, tree.root) == (name, root) or (shared and tree.mark):
            owners.require(owner, name, tree.mark, tree.name, f"has put {shared or 'its files'} there")
            found.append(tree)
    return found
