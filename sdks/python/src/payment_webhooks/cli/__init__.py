"""The `pwh` command. It needs the `cli` extra."""

from typing import Any

import click

from payment_webhooks import __version__
from payment_webhooks.cli import (
    audit,
    audit_log,
    doctor,
    endpoints,
    history,
    listen,
    portal,
    replay,
)
from payment_webhooks.cli.output import Exit, Stop
from payment_webhooks.client import errors


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except errors.ConfigurationError as error:
            raise Stop(str(error), Exit.USAGE) from error
        except (errors.ServerError, errors.RateLimitedError, errors.UnreachableError) as error:
            raise Stop(str(error), Exit.UNAVAILABLE) from error
        except errors.ApiError as error:
            raise Stop(str(error), Exit.REFUSED) from error
        except UnicodeEncodeError as error:
            raise Stop("An argument is not valid UTF-8.", Exit.USAGE) from error


@click.group(
    cls=_Commands,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    commands=[
        listen.listen,
        listen.trigger,
        doctor.doctor,
        audit.audit,
        endpoints.endpoints,
        history.events,
        history.deliveries,
        replay.redeliver,
        replay.recover,
        replay.verify,
        portal.portal_link,
        audit_log.audit_log,
    ],
)
@click.version_option(__version__, message="%(prog)s %(version)s")
@click.option("--merchant", metavar="ID", help="With a platform key, act for this merchant.")
def pwh(merchant: str | None) -> None:
    """Build, check and run your Payment Webhooks receiver.

    \b
    All commands but doctor and audit need:
      PAYMENT_WEBHOOKS_URL  the service's address
      PAYMENT_WEBHOOKS_KEY  your API key, which starts with whmk_
                            (for audit-log, a platform key)

    \b
    Start with these, in two terminals:
      pwh listen --forward-to http://localhost:3000/hook
      pwh trigger payment.captured

    \b
    Exit status: 0 done, 1 a check or your receiver failed, 2 wrong usage,
    3 the service refused, 4 the service is unavailable.
    """
