"""How Kafka is reached."""

import re
from typing import Literal, Self

from pydantic import Field, FilePath, SecretStr, field_validator, model_validator

from coview.core.settings import Settings

_TOPIC_NAME = r"^[A-Za-z0-9._-]{1,249}$"
_HOST = re.compile(r"([\w.-]+|\[[0-9A-Fa-f:.]+\])(:\d{1,5})?")
_PRIVATE_URL = re.compile(r"https://|http://(localhost|127\.0\.0\.1|\[::1\])(:\d+)?(/|$)")


class KafkaSettings(Settings):
    kafka: str | None = None
    """Kafka's brokers, as HOST:PORT with commas between."""
    kafka_api_version: str | None = Field(default=None, pattern=r"^\d+(\.\d+){1,3}$")
    """The protocol version to speak, such as 2.3. By default the brokers are asked."""
    kafka_tls: bool = False
    """Reach Kafka over TLS. Naming a certificate or authority turns this on too."""
    kafka_ca: FilePath | None = None
    """The authority that signed the brokers' certificates, in place of the system's."""
    kafka_certificate: FilePath | None = None
    """A client certificate for Kafka."""
    kafka_key: FilePath | None = None
    """The private key of that certificate."""
    kafka_sasl: Literal["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512", "OAUTHBEARER"] = "PLAIN"
    """The SASL mechanism, used when there is a username or a token."""
    kafka_username: str | None = None
    """The SASL username, or the OAuth client's id."""
    kafka_password: SecretStr | None = None
    """The SASL password, or the OAuth client's secret. Prefer the variable to the flag."""
    kafka_token_file: FilePath | None = None
    """For OAUTHBEARER: a file that holds the token. It is read at each use."""
    kafka_token_url: str | None = None
    """For OAUTHBEARER: the endpoint that gives tokens for the client's id and secret."""
    kafka_token_scope: str | None = None
    """The scope to ask that endpoint for."""
    kafka_sasl_extensions: str | None = Field(default=None, pattern=r"^\w+=[^,]+(,\w+=[^,]+)*$")
    """For OAUTHBEARER: extensions, such as logicalCluster=lkc-1,identityPoolId=pool-2."""
    events_topic: str = Field(default="coview.events", pattern=_TOPIC_NAME)
    """The topic of inventory events."""
    dead_letter_topic: str = Field(default="coview.dead-letters", pattern=_TOPIC_NAME)
    """Where messages that cannot be read are copied."""
    strips_topic: str = Field(default="coview.strips", pattern=_TOPIC_NAME)
    """The topic that carries served strips from a region's servers to the log."""
    visitors_topic: str = Field(default="coview.visitors", pattern=_TOPIC_NAME)
    """The topic that carries interactions and impressions to every region."""
    retention_days: float = Field(default=7, gt=0)
    """How long the events topic keeps an event. Retired entries are deleted after as long."""

    @field_validator("kafka")
    @classmethod
    def _are_hosts(cls, hosts: str | None) -> str | None:
        if hosts is not None and not all(_HOST.fullmatch(one.strip()) for one in hosts.split(",")):
            raise ValueError("must be HOST:PORT, with commas between several")
        return hosts

    @model_validator(mode="after")
    def _whole_credentials(self) -> Self:
        if (self.kafka_username is None) != (self.kafka_password is None):
            raise ValueError("--kafka-username and --kafka-password must be given together")
        sources = [source for source in (self.kafka_token_file, self.kafka_token_url) if source]
        if len(sources) != (self.kafka_sasl == "OAUTHBEARER"):
            raise ValueError(
                "--kafka-sasl OAUTHBEARER goes with one of --kafka-token-file and --kafka-token-url"
            )
        if self.kafka_token_url and not self.kafka_username:
            raise ValueError("--kafka-token-url needs the client's id as --kafka-username")
        if self.kafka_token_url and not _PRIVATE_URL.match(self.kafka_token_url):
            raise ValueError("--kafka-token-url must begin with https://, unless it is on loopback")
        return self
