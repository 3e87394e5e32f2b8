"""Runs the Python blocks that it reads from standard input, in one namespace."""

import ast
import asyncio
import json
import sys
import unittest

import django
from django.conf import settings
from django.urls import path

from astromesh_adk import Agent
from astromesh_adk.contrib.django import sse_response

urlpatterns = [
    path("ask", lambda request: sse_response(request, Agent("support"), request.GET["q"]))
]

if __name__ == "__main__":
    settings.configure(ROOT_URLCONF=__name__, ALLOWED_HOSTS=["testserver"])
    django.setup()
    names = {"__name__": __name__}
    for block in json.load(sys.stdin):
        if waiting := eval(
            compile(block, "<block>", "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT), names
        ):
            asyncio.run(waiting)
    for found in names.values():
        if isinstance(found, type) and issubclass(found, unittest.TestCase):
            tests = unittest.defaultTestLoader.loadTestsFromTestCase(found)
            assert (
                not tests.countTestCases() or unittest.TextTestRunner().run(tests).wasSuccessful()
            )
