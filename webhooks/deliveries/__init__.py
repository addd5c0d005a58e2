"""The queue of deliveries: adding to it, holding and releasing."""
