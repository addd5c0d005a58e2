"""The queue of deliveries: adding to it, holding, releasing, keeping order and settling."""
