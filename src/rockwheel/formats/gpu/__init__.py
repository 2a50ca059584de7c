"""Reads and writes the containers of GPU code: offload bundles, code objects and kpack archives."""
