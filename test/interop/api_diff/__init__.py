"""Sends the same requests to upstream Kubernetes and to another server, and reports where the replies differ.

A case is a function named `case_*` in a module under `cases`. It takes a Probe, and what it records there
is compared. A case must record the same on every run: `test/interop/run --upstream api-diff` checks that.
"""
