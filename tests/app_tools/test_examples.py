"""The demo, and the shop's own tests. Its page is tested in tests/browser."""

import os
import subprocess
import sys

import pytest

from scripts.node_env import node_python
from tests.support.nodes import CURRENT
from tests.support.processes import ROOT


def python(*arguments, **environment):
    command = [sys.executable, "-Werror", *arguments]
    done = subprocess.run(
        command, cwd=ROOT, env=os.environ | environment, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return done.stdout + done.stderr


@pytest.mark.slow
def test_the_demo_answers_from_python_tools():
    output = python("-m", "astromesh_adk", "demo", ASTROMESH_NODE_PYTHON=str(node_python(CURRENT)))
    assert output.count("Your teapot has shipped, and arrives on Thursday.") == 2
    assert "200 tokens in, 40 out, $0.000054" in output
    assert output.index("pending refund") < output.index("refund(1042) runs in this process")
    assert "Done. $38 is on its way back" in output


@pytest.mark.slow
def test_the_shops_tests_pass_and_its_migrations_are_current():
    manage = "examples/shop/manage.py"
    assert "Ran 6 tests" in python(manage, "test", "shop")
    assert "No changes" in python(manage, "makemigrations", "--check", SHOP_DATABASE=":memory:")
