"""Settings, all taken from the environment. `docs/settings.md` lists the variables."""

from config.settings.alerts import *
from config.settings.brand import *
from config.settings.delivery import *
from config.settings.kafka import *
from config.settings.logins import *
from config.settings.logs import *
from config.settings.mail import *
from config.settings.outbox import *
from config.settings.queues import *
from config.settings.storage import *
from config.settings.tracing import *
from config.settings.vault import *
from config.settings.web import *
