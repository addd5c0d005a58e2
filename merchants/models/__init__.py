from merchants.models.api_key import ApiKey, Scope
from merchants.models.audit_entry import AuditEntry
from merchants.models.merchant import PLATFORM, Merchant

__all__ = ["PLATFORM", "ApiKey", "AuditEntry", "Merchant", "Scope"]
