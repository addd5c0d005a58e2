"""The pages for webhooks that providers send to us."""

from webhooks.admin.pages.inbound import late_exceptions, provider, receipts  # noqa: F401
