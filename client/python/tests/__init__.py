"""Tests of the client against the real daemon. `cargo test --test e2e python_client` runs them.

They need a Python that has `fastmcp`, `SWB_BIN`, and for the examples `LANGCHAIN_PYTHON`.
"""
