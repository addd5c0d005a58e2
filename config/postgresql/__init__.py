"""Django's PostgreSQL backend, made to leave a server that has stopped taking writes."""
