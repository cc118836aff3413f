"""Starts servers and talks to them, for the benchmark and the interoperability suites."""
