"""For tests that hold an answer back while they do something else, which may take over 5 s."""

import shlex

ATTEMPT_SECONDS = 120

# The loop is imported first, so that its lease goes by the real limit.
_PROGRAM = """
import webhooks.dispatch.loop
from django.core.management import call_command
from webhooks.contract import outcomes
outcomes.ATTEMPT_SECONDS = {seconds}
call_command("start", "{name}")
"""


def lengthen_attempts(stack, name):
    """For the processes of that name that the stack starts from now on."""
    program = shlex.quote(_PROGRAM.format(seconds=ATTEMPT_SECONDS, name=name))
    stack.commands[name] = f"python manage.py shell --no-imports --command {program}"
