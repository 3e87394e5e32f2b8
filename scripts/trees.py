"""What the two generators share: format a staged tree, then install it or check it."""

import argparse
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent


def format_tree(tree: Path) -> None:
    """Drops unused imports, sorts the others and formats, by the project's settings."""
    for command in (["check", "--select=F401,I", "--fix"], ["format"]):
        subprocess.run(
            [sys.executable, "-m", "ruff", *command, "--quiet", "--no-cache", tree],
            cwd=ROOT,
            check=True,
        )


def read_tree(tree: Path, pattern: str = "*") -> dict[Path, bytes]:
    return {
        path.relative_to(tree): path.read_bytes()
        for path in tree.rglob(pattern)
        if path.is_file() and "__pycache__" not in path.parts
    }


def replace_tree(source: Path, target: Path, pattern: str = "*") -> None:
    """Makes the files of `target` that match `pattern` the same as those of `source`."""
    old, new = read_tree(target, pattern), read_tree(source, pattern)
    for name in old.keys() - new.keys():
        (target / name).unlink()
    for name, content in new.items() - old.items():
        (target / name).parent.mkdir(parents=True, exist_ok=True)
        (target / name).write_bytes(content)


def write_or_check(build: Callable[[Path], None], target: Path, pattern: str = "*") -> None:
    """Runs a generator's command line. `build` stages the files that `pattern` matches."""
    parser = argparse.ArgumentParser(description=build.__doc__)
    parser.add_argument("--check", action="store_true", help="fail if the tree is stale")
    check = parser.parse_args().check
    with tempfile.TemporaryDirectory() as folder:
        staged = Path(folder, target.name)
        build(staged)
        format_tree(staged)
        if not check:
            replace_tree(staged, target, pattern)
        elif stale := read_tree(staged).items() ^ read_tree(target, pattern).items():
            names = ", ".join(sorted({str(path) for path, _ in stale}))
            sys.exit(f"{target.relative_to(ROOT)} is stale ({names}): run `tox -e regenerate`")
