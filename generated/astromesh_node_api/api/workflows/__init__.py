# Generated from openapi/ by scripts/generate.py. Do not edit.
