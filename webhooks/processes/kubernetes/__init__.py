"""What the Helm chart runs inside the cluster to keep an upgrade in order."""
