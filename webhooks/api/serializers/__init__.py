"""What each route takes and returns. The OpenAPI document is generated from these."""
