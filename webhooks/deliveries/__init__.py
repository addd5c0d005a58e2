"""The queue of deliveries: adding to it, holding, releasing and keeping order."""
