"""The command reads an agent from a Django app."""

import os
import subprocess
import sys

FILES = {
    "settings.py": "INSTALLED_APPS = ['store']",
    "store/__init__.py": "",
    "store/models.py": "from django.db import models\nclass Order(models.Model): pass",
    "store/agents.py": """
from astromesh_adk import agent
from store.models import Order
support = agent("support")(lambda ctx: Order._meta.db_table)
""",
}


def test_an_agents_file_may_import_models(tmp_path):
    (tmp_path / "store").mkdir()
    for name, text in FILES.items():
        (tmp_path / name).write_text(text)
    done = subprocess.run(
        [sys.executable, "-Pm", "astromesh_adk", "run", "store/agents.py", "Hi", "--local"],
        cwd=tmp_path,
        env=os.environ | {"DJANGO_SETTINGS_MODULE": "settings"},
        capture_output=True,
        text=True,
    )
    assert done.stdout == "store_order\n", done.stderr
