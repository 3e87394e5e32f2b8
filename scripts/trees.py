"""What the two generators share: format a staged tree, then install it or check it."""

import argparse
import shutil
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


def read_tree(tree: Path) -> dict[Path, bytes]:
    return {
        path.relative_to(tree): path.read_bytes()
        for path in tree.rglob("*")
        if path.is_file() and "__pycache__" not in path.parts
    }


def replace_tree(source: Path, target: Path) -> None:
    shutil.rmtree(target, ignore_errors=True)
    shutil.copytree(source, target, ignore=shutil.ignore_patterns("__pycache__"))


def write_or_check(build: Callable[[Path], None], target: Path) -> None:
    """A generator's command line. `build` fills the folder that it is given."""
    parser = argparse.ArgumentParser(description=build.__doc__)
    parser.add_argument("--check", action="store_true", help="fail if the tree is stale")
    check = parser.parse_args().check
    with tempfile.TemporaryDirectory() as folder:
        staged = Path(folder, target.name)
        build(staged)
        format_tree(staged)
        if not check:
            replace_tree(staged, target)
        elif stale := read_tree(staged).items() ^ read_tree(target).items():
            names = ", ".join(sorted({str(path) for path, _ in stale}))
            sys.exit(f"{target.relative_to(ROOT)} is stale ({names}): run `tox -e regenerate`")
