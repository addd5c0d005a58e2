from webhooks.models.bookmark import Bookmark


class JobLock(Bookmark):
    """A row that lets one process at a time do a job. It shares the bookmarks' table."""

    class Meta:
        proxy = True
