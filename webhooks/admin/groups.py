"""Who may do what. The release step installs these groups, and resets them to this table."""

from django.apps import apps
from django.contrib.auth.management import create_permissions
from django.contrib.auth.models import Group, Permission

# Each group also has every permission of the groups before it.
GROUPS = ("viewer", "support", "operations")

# The first group that has each permission. Users and groups are left to superusers.
GRANTS = {
    "desk.view_deadletter": "viewer",
    "inbound.view_lateexception": "viewer",
    "inbound.view_provider": "viewer",
    "inbound.view_receipt": "viewer",
    "merchants.view_auditentry": "viewer",
    "merchants.view_merchant": "viewer",
    "webhooks.view_bulkjob": "viewer",
    "webhooks.view_delivery": "viewer",
    "webhooks.view_endpoint": "viewer",
    "webhooks.view_event": "viewer",
    "webhooks.view_eventtype": "viewer",
    "webhooks.view_heartbeat": "viewer",
    "webhooks.view_profile": "viewer",
    "webhooks.view_rejectedpublish": "viewer",
    "webhooks.view_stop": "viewer",
    "webhooks.view_withdrawal": "viewer",
    "desk.export": "support",
    "desk.manage_endpoints": "support",
    "desk.resend": "support",
    "desk.view_payloads": "support",
    "webhooks.view_notice": "support",
    "axes.delete_accessattempt": "operations",
    "axes.view_accessattempt": "operations",
    "desk.admit_merchants": "operations",
    "desk.erase": "operations",
    "desk.replay_rejected": "operations",
    "desk.revoke_keys": "operations",
    "django_celery_beat.change_periodictask": "operations",
    "inbound.add_lateexception": "operations",
    "inbound.change_forward": "operations",
    "inbound.change_provider": "operations",
    "inbound.review_receipt": "operations",
    "merchants.view_apikey": "operations",
    "webhooks.add_stop": "operations",
    "webhooks.add_tokenkey": "operations",
    "webhooks.add_withdrawal": "operations",
    "webhooks.change_endpoint": "operations",
    "webhooks.change_eventtype": "operations",
    "webhooks.change_profile": "operations",
    "webhooks.view_tokenkey": "operations",
}


def install() -> None:
    # Django makes them app by app after migrating, and has not yet reached the apps after ours.
    for label in {name.partition(".")[0] for name in GRANTS}:
        create_permissions(apps.get_app_config(label), verbosity=0)
    known = Permission.objects.values_list("content_type__app_label", "codename", "id")
    ids = {f"{label}.{codename}": id for label, codename, id in known}
    for rank, name in enumerate(GROUPS):
        group, _ = Group.objects.get_or_create(name=name)
        group.permissions.set(
            ids[permission] for permission, first in GRANTS.items() if GROUPS.index(first) <= rank
        )
