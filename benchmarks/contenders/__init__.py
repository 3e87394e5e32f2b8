"""The same work written for each contender. Each runs in an environment of its own."""
