# Loaded with the settings, so that every process that uses them has the Celery app too.
from config.celery import app as celery_app

__version__ = "0.3.0"
__all__ = ["celery_app"]
