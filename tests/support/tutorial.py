"""Follows docs/tutorial.md: saves its files, runs its commands, and compares their output."""

import contextlib
import os
import re
import subprocess

from tests.support.processes import ROOT, service
from tests.support.server import reserved_port

PAGE = (ROOT / "docs/tutorial.md").read_text()
INSTALL = re.search(r"(?s)```sh\n(.*?)```", PAGE)[1]
SERVERS = {
    "astromesh-adk node": (8700, "--port 8700 --model-port 8701"),
    "uvicorn app:app --port 8702": (8702, ""),
}


@contextlib.contextmanager
def followed(folder, programs, **environment):
    """Takes each step after the install, on free ports, and gives the chat page's URL."""
    ports = {port: reserved_port() for port in (8700, 8701, 8702)}
    environment |= {"PATH": f"{programs}{os.pathsep}{os.environ['PATH']}"}

    def moved(text):
        return re.sub(r"\b870[012]\b", lambda port: str(ports[int(port[0])]), text)

    for name, content in re.findall(r'(?s)```\w+ title="(.*?)"\n(.*?)```', PAGE):
        (folder / name).write_text(moved(content))
    with contextlib.ExitStack() as servers:
        for command, shown in re.findall(r"(?m)^\$ (.*)\n((?:[^$`].*\n)*)", PAGE):
            if command in SERVERS:
                port, options = SERVERS[command]
                words = moved(f"{command} {options}").split()
                url = servers.enter_context(service(words, ports[port], folder, 90, **environment))
            elif exported := re.fullmatch(r"export (\w+)=(.*)", moved(command)):
                environment[exported[1]] = exported[2]
            else:
                done = subprocess.run(
                    moved(command),
                    shell=True,
                    cwd=folder,
                    env=os.environ | environment,
                    stdout=subprocess.PIPE,
                    stderr=subprocess.STDOUT,
                    text=True,
                )
                assert done.stdout == moved(shown), f"{command} printed:\n{done.stdout}"
                assert done.returncode == 0, command
        yield url
