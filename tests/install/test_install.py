"""The package as a stranger gets it: in a clean environment, outside the checkout."""

import json
import re
import shutil
import subprocess
import sys
import tomllib
import zipfile
from pathlib import Path

import httpx
import pytest

from tests.support.processes import ROOT
from tests.support.server import reserved_port
from tests.support.tutorial import INSTALL, followed

pytestmark = pytest.mark.timeout(600)
BOTH_MODES = """
import asyncio, sys
from astromesh_adk import Agent, connect

connect(sys.argv[1])
echo = Agent("echo")

async def main():
    print((await echo.run("c")).answer, *[text async for text in echo.stream("d").text()])

print(echo.run_sync("a").answer, *echo.stream_sync("b").text())
asyncio.run(main())
"""
EXTRAS = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["optional-dependencies"]


def run(*command, cwd, status=0):
    done = subprocess.run(list(map(str, command)), cwd=cwd, capture_output=True, text=True)
    assert done.returncode == status, done.stdout + done.stderr
    return done.stdout + done.stderr


def uv(*arguments):
    return run(sys.executable, "-m", "uv", *arguments, cwd=ROOT)


@pytest.fixture(scope="module")
def sources(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dist")
    uv("build", f"--out-dir={folder}")
    return {
        "wheel": next(folder.glob("*.whl")).as_uri(),
        "sdist": next(folder.glob("*.tar.gz")).as_uri(),
        "git": f"git+{ROOT.as_uri()}",
    }


def install(source, version, folder, extras=""):
    uv("venv", f"--python={version}", folder / "venv")
    uv("pip", "install", f"--python={folder / 'venv'}", f"astromesh-adk[{extras}] @ {source}")
    return folder / "venv/bin/python"


def use(extra, python, node, status=0):
    arguments = node.url, node.model.url, reserved_port()
    program = Path(__file__).with_name("use_extra.py")
    return run(python, program, extra, *arguments, cwd=python.parent, status=status)


@pytest.mark.parametrize("version", ["3.11", "3.13"])
@pytest.mark.parametrize("source", ["wheel", "sdist", "git"])
def test_each_source_runs_and_streams_in_both_modes(sources, source, version, node, tmp_path):
    python = install(sources[source], version, tmp_path)
    output = run(python, "-Werror", "-c", BOTH_MODES, node.url, cwd=tmp_path)
    assert output == "You said: a You said: b\nYou said: c You said: d\n"
    listing = uv("pip", "list", "--quiet", "--format=json", f"--python={python}")
    packages = {package["name"] for package in json.loads(listing)}
    assert len(packages) <= 15, packages
    assert "pydantic" not in packages


@pytest.mark.parametrize("source", ["wheel", "git"])
@pytest.mark.parametrize("extra", EXTRAS)
def test_each_extra_works_alone(sources, source, extra, node, tmp_path):
    python = install(sources[source], "3.13", tmp_path, extra)
    use(extra, python, node)


def test_the_wheel_holds_two_typed_packages_and_nothing_else(sources):
    with zipfile.ZipFile(sources["wheel"].removeprefix("file://")) as wheel:
        names = {name for name in wheel.namelist() if ".dist-info/" not in name}
    packages = {"astromesh_adk", "astromesh_node_api"}
    assert {name.partition("/")[0] for name in names} == packages
    assert {f"{package}/py.typed" for package in packages} <= names


def test_a_missing_extra_is_named_with_its_command(sources, node, tmp_path):
    python = install(sources["wheel"], "3.13", tmp_path)
    for extra in EXTRAS.keys() - {"prices"}:  # without that one, a cost is only unknown
        assert f'pip install ".[{extra}]"' in use(extra, python, node, status=1)
    command = python.with_name("astromesh-adk")
    assert 'pip install ".[cli]"' in run(command, "agents", cwd=tmp_path, status=1)


def test_the_tutorial_needs_only_what_it_installs(sources, tmp_path):
    extras = re.search(r'pip install "\S+\[(.*)\]"', INSTALL)[1]
    python = install(sources["wheel"], "3.12", tmp_path, extras)
    with followed(tmp_path, python.parent) as url:
        assert "<form" in httpx.get(url).text


def test_a_users_program_gets_precise_types(sources, tmp_path):
    python = install(sources["wheel"], "3.11", tmp_path)
    program = shutil.copy(Path(__file__).with_name("typed_program.py"), tmp_path)
    mypy = "mypy", "--strict", "--python-version=3.11", f"--python-executable={python}"
    assert "Success" in run(sys.executable, "-m", *mypy, program, cwd=tmp_path)
    pyright = "pyright", "--pythonpath", python
    assert "0 errors" in run(sys.executable, "-m", *pyright, program, cwd=tmp_path)
