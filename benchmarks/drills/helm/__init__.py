"""The Helm chart, installed and upgraded under load on a real control plane."""
