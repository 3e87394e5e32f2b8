"""Runs tox with these arguments, installing it into .venv-tox first. It needs only Python."""

import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
TOOLS = ROOT / ".venv-tox"
BIN = TOOLS / ("Scripts" if sys.platform == "win32" else "bin")

if __name__ == "__main__":
    if not list(BIN.glob("tox*")):
        print("Installing tox into .venv-tox", flush=True)
        venv.create(TOOLS, with_pip=True, clear=True)
        install = ["-m", "pip", "install", "--quiet", "tox>=4.30", "tox-uv>=1.28"]
        subprocess.run([BIN / "python", *install], check=True)
    sys.exit(subprocess.call([BIN / "tox", *sys.argv[1:]], cwd=ROOT))
