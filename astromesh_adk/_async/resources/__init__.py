"""The namespaces of a node client."""
