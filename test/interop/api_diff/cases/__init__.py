"""Requests whose replies must match upstream's, one module for each topic. `objects` holds what they share.

Where a workspace differs from upstream on purpose, there is no case.
"""
