from webhooks.models.acceptance import Acceptance
from webhooks.models.attempt import Attempt
from webhooks.models.attempt_count import AttemptCount
from webhooks.models.bookmark import Bookmark
from webhooks.models.bulk_job import BulkJob
from webhooks.models.credential import Credential
from webhooks.models.data_format import DataFormat
from webhooks.models.data_key import DataKey
from webhooks.models.delivery import Delivery
from webhooks.models.endpoint import Endpoint
from webhooks.models.endpoint_report import EndpointReport
from webhooks.models.endpoint_state import EndpointState
from webhooks.models.event import Event
from webhooks.models.event_body import EventBody
from webhooks.models.event_ids import EventKey, IdSalt
from webhooks.models.event_type import EventType, Publication
from webhooks.models.feed import Feed, FeedSample
from webhooks.models.former_parent import FormerParent
from webhooks.models.heartbeat import Heartbeat
from webhooks.models.incident import Incident
from webhooks.models.installation import Installation
from webhooks.models.job_lock import JobLock
from webhooks.models.key_fault import KeyFault
from webhooks.models.lease import Lease
from webhooks.models.lookup import Lookup
from webhooks.models.miss import Miss
from webhooks.models.notice import Notice
from webhooks.models.outage import Outage
from webhooks.models.outbox import Outbox
from webhooks.models.payload_key import KeyPair, PayloadKey
from webhooks.models.profile import Profile
from webhooks.models.rejected_publish import RejectedPublish
from webhooks.models.secret import Secret
from webhooks.models.stamp_counter import StampCounter
from webhooks.models.stop import Stop
from webhooks.models.stored_answer import StoredAnswer
from webhooks.models.tally import Tally
from webhooks.models.token_key import TokenKey
from webhooks.models.unread_source import UnreadSource
from webhooks.models.withdrawal import Withdrawal

__all__ = [
    "Acceptance",
    "Attempt",
    "AttemptCount",
    "Bookmark",
    "BulkJob",
    "Credential",
    "DataFormat",
    "DataKey",
    "Delivery",
    "Endpoint",
    "EndpointReport",
    "EndpointState",
    "Event",
    "EventBody",
    "EventKey",
    "EventType",
    "Feed",
    "FeedSample",
    "FormerParent",
    "Heartbeat",
    "IdSalt",
    "Incident",
    "Installation",
    "JobLock",
    "KeyFault",
    "KeyPair",
    "Lease",
    "Lookup",
    "Miss",
    "Notice",
    "Outage",
    "Outbox",
    "PayloadKey",
    "Profile",
    "Publication",
    "RejectedPublish",
    "Secret",
    "StampCounter",
    "Stop",
    "StoredAnswer",
    "Tally",
    "TokenKey",
    "UnreadSource",
    "Withdrawal",
]
