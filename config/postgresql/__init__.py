"""Django's PostgreSQL backend, made to leave a server that has stopped taking writes."""

EXAMPLE_URL = "postgresql://user:password@host/name"
# A server that vanishes with no reset is given up after 8 s, whether or not we are sending.
TIME_OUTS = {
    "connect_timeout": 2,
    "keepalives_idle": 4,
    "keepalives_interval": 1,
    "keepalives_count": 4,
    "tcp_user_timeout": 8000,
}
