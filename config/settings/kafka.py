"""Where `start kafka` reads events from."""

import os

from config.settings.environment import each, one_of, read

_PROTOCOLS = ("PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL")
_OPTION = "KAFKA_OPTION_"

KAFKA_BOOTSTRAP_SERVERS = read("KAFKA_BOOTSTRAP_SERVERS", each(str))
KAFKA_TOPICS = read("KAFKA_TOPICS", each(str))
KAFKA_GROUP_ID = read("KAFKA_GROUP_ID", str, "payment-webhooks")
KAFKA_SASL_MECHANISM = read("KAFKA_SASL_MECHANISM", str.upper, "PLAIN")
KAFKA_SASL_USERNAME = read("KAFKA_SASL_USERNAME", str)
KAFKA_SASL_PASSWORD = read("KAFKA_SASL_PASSWORD", str)
KAFKA_SSL_CA_LOCATION = read("KAFKA_SSL_CA_LOCATION", str)
KAFKA_SSL_CERTIFICATE_LOCATION = read("KAFKA_SSL_CERTIFICATE_LOCATION", str)
KAFKA_SSL_KEY_LOCATION = read("KAFKA_SSL_KEY_LOCATION", str)

# Further settings for librdkafka: KAFKA_OPTION_SSL_KEY_PASSWORD gives `ssl.key.password`. Django's
# error reports hide a setting that has SECRET in its name.
KAFKA_SECRET_OPTIONS = {
    variable.removeprefix(_OPTION).lower().replace("_", "."): value
    for variable in os.environ
    if variable.startswith(_OPTION) and (value := read(variable, str))
}

# A password or token is sent without TLS only if that is asked for.
_groups = {name.partition(".")[0] for name in KAFKA_SECRET_OPTIONS}
_sasl = KAFKA_SASL_USERNAME or KAFKA_SASL_MECHANISM == "OAUTHBEARER" or "sasl" in _groups
_tls = KAFKA_SSL_CA_LOCATION or KAFKA_SSL_CERTIFICATE_LOCATION or "ssl" in _groups
_implied = "SASL_SSL" if _sasl else "SSL" if _tls else "PLAINTEXT"
KAFKA_SECURITY_PROTOCOL = read("KAFKA_SECURITY_PROTOCOL", one_of(*_PROTOCOLS), _implied)
