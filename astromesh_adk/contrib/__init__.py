"""Responses for web frameworks."""
