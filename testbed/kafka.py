"""A throwaway Kafka broker: one KRaft node, run from the jars that Maven fetches."""

import subprocess
import tempfile
import uuid
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any

from confluent_kafka import Consumer, KafkaException, Producer
from confluent_kafka.admin import AdminClient, NewTopic
from cryptography.hazmat.primitives import serialization

from testbed.authority import Authority
from testbed.ports import free_port
from testbed.process import Process
from testbed.programs import find_program
from testbed.throwaway import Throwaway

_POM = Path(__file__).parent / "kafka_broker" / "pom.xml"
_PASSWORD = "opensesame"
_PROPERTIES = """
process.roles=broker,controller
node.id=1
controller.quorum.voters=1@127.0.0.1:{controller}
controller.listener.names=CONTROLLER
listeners=PLAINTEXT://127.0.0.1:{plain},SASL_SSL://127.0.0.1:{secure},CONTROLLER://127.0.0.1:{controller}
listener.security.protocol.map=PLAINTEXT:PLAINTEXT,SASL_SSL:SASL_SSL,CONTROLLER:PLAINTEXT
log.dirs={folder}/data
offsets.topic.replication.factor=1
offsets.topic.num.partitions=1
group.initial.rebalance.delay.ms=0
log.cleaner.enable=false
ssl.keystore.type=PEM
ssl.keystore.location={folder}/certificate.pem
transaction.state.log.replication.factor=1
transaction.state.log.min.isr=1
transaction.state.log.num.partitions=1
sasl.enabled.mechanisms=PLAIN,OAUTHBEARER
listener.name.sasl_ssl.oauthbearer.sasl.jaas.config=\
  org.apache.kafka.common.security.oauthbearer.OAuthBearerLoginModule required \
  unsecuredLoginStringClaim_sub="broker";
listener.name.sasl_ssl.plain.sasl.jaas.config=\
  org.apache.kafka.common.security.plain.PlainLoginModule required user_webhooks="{password}";
"""


class Kafka(Throwaway):
    """Listens without TLS on `address`, and with TLS and SASL as `secure_variables` says.

    There it also takes OAUTHBEARER, with any token that is not signed.
    """

    process: Process

    def __init__(self, ca: Authority) -> None:
        super().__init__()
        self._ca = ca
        self._ports = {name: free_port() for name in ("plain", "secure", "controller")}
        self.address = f"127.0.0.1:{self._ports['plain']}"
        self.secure_variables = {
            "KAFKA_BOOTSTRAP_SERVERS": f"127.0.0.1:{self._ports['secure']}",
            "KAFKA_SSL_CA_LOCATION": str(ca.bundle),
            "KAFKA_SASL_USERNAME": "webhooks",
            "KAFKA_SASL_PASSWORD": _PASSWORD,
        }

    def create_topic(self, partitions: int = 1, name: str = "") -> str:
        name = name or f"payments-{uuid.uuid4().hex[:8]}"
        client = AdminClient(self._client_settings())
        client.create_topics([NewTopic(name, partitions)])[name].result(30)
        return name

    def delete_topic(self, name: str) -> None:
        client = AdminClient(self._client_settings())
        client.delete_topics([name])[name].result(30)

    def consumer(self, group: str) -> Consumer:
        return Consumer({**self._client_settings(), "group.id": group})

    def producer(self, settings: Mapping[str, Any] | None = None) -> Producer:
        return Producer({**self._client_settings(), "enable.idempotence": True, **(settings or {})})

    def start(self) -> None:
        """Start, or come back on the same ports with the same data."""
        self.process = self._run("kafka.Kafka", self._properties)
        self.process.wait_ready(self._answers)

    def kill(self) -> None:
        self.process.kill()

    def _open(self) -> None:
        self.folder = self._make_folder()
        leaf = self._ca.issue()
        chain = b"".join(pem.bytes() for pem in leaf.cert_chain_pems)
        key = _as_pkcs8(leaf.private_key_pem.bytes())
        (self.folder / "certificate.pem").write_bytes(key + chain)
        self._properties = self.folder / "server.properties"
        self._properties.write_text(
            _PROPERTIES.format(folder=self.folder, password=_PASSWORD, **self._ports)
        )
        formatting = self._run(
            "kafka.tools.StorageTool",
            "format",
            "-t",
            "testbedtestbedtestbedw",
            "-c",
            self._properties,
        )
        if formatting.wait(timeout=120) != 0:
            raise RuntimeError(f"Kafka's storage could not be formatted.\n{formatting.tail()}")
        self.start()

    def _run(self, main_class: str, *arguments: str | Path) -> Process:
        java = find_program("java", "default-jre-headless")
        # These options halve the time that it takes to start.
        options = ["-Xmx512m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-cp", _class_path()]
        command = [java, *options, main_class, *arguments]
        process = Process("kafka broker", command, self.folder / "kafka.log", cwd=self.folder)
        self._cleanup.callback(process.kill)
        return process

    def _client_settings(self) -> dict[str, Any]:
        return {"bootstrap.servers": self.address, "log_level": 0}

    def _answers(self) -> bool:
        try:
            return bool(AdminClient(self._client_settings()).list_topics(timeout=1).brokers)
        except KafkaException:
            return False


def _as_pkcs8(pem: bytes) -> bytes:
    """Java reads no other form of key."""
    key = serialization.load_pem_private_key(pem, None)
    return key.private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )


@cache
def _class_path() -> str:
    with tempfile.NamedTemporaryFile("r") as listing:
        goal = ["dependency:build-classpath", f"-Dmdep.outputFile={listing.name}"]
        subprocess.run([find_program("mvn", "maven"), "-q", "-B", "-f", _POM, *goal], check=True)
        return Path(listing.name).read_text()
