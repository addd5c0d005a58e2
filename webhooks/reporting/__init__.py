"""What the service counts about itself, and the statistics and charts that are made from that."""
