"""What leaves the service after a commit, apart from webhooks: emails and Celery wake-ups."""
