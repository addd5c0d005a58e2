"""What all HTTP entry points share: reading a body, error answers, and limits on one request."""
