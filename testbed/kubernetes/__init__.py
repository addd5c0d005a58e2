"""Kubernetes' own control plane on loopback, and a stand-in for a node."""
