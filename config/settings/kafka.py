"""Where `start kafka` reads events from."""

from config.settings.environment import each, one_of, read

_PROTOCOLS = ("PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL")

KAFKA_BOOTSTRAP_SERVERS = read("KAFKA_BOOTSTRAP_SERVERS", each(str))
KAFKA_TOPICS = read("KAFKA_TOPICS", each(str))
KAFKA_GROUP_ID = read("KAFKA_GROUP_ID", str, "payment-webhooks")
KAFKA_SASL_MECHANISM = read("KAFKA_SASL_MECHANISM", str.upper, "PLAIN")
KAFKA_SASL_USERNAME = read("KAFKA_SASL_USERNAME", str)
KAFKA_SASL_PASSWORD = read("KAFKA_SASL_PASSWORD", str)
KAFKA_SSL_CA_LOCATION = read("KAFKA_SSL_CA_LOCATION", str)
KAFKA_SSL_CERTIFICATE_LOCATION = read("KAFKA_SSL_CERTIFICATE_LOCATION", str)
KAFKA_SSL_KEY_LOCATION = read("KAFKA_SSL_KEY_LOCATION", str)

# A password is sent without TLS only if that is asked for.
_tls = KAFKA_SSL_CA_LOCATION or KAFKA_SSL_CERTIFICATE_LOCATION
_implied = "SASL_SSL" if KAFKA_SASL_USERNAME else "SSL" if _tls else "PLAINTEXT"
KAFKA_SECURITY_PROTOCOL = read("KAFKA_SECURITY_PROTOCOL", one_of(*_PROTOCOLS), _implied)
