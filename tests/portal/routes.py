"""Every request that the portal takes, from its URL map, so that a new page cannot escape."""

from itertools import product
from typing import NamedTuple

from django.urls import reverse

from webhooks.portal.urls import urlpatterns

NEED_NO_SESSION = {"enter", "leave", "signatures"}


class Route(NamedTuple):
    method: str
    name: str
    parameters: tuple[str, ...]

    def __str__(self):
        return f"{self.method}-{self.name}"

    def path(self, ids):
        """`ids` has one record of each kind. A new kind of id fails here until it is added."""
        if self.name == "missing":
            return "/portal/no/such/page"
        return reverse(f"portal:{self.name}", kwargs={name: ids[name] for name in self.parameters})

    def trespasses(self, own, others):
        """Its paths with at least one id that is another merchant's."""
        for owners in product([own, others], repeat=len(self.parameters)):
            if others in owners:
                yield self.path(
                    {name: ids[name] for name, ids in zip(self.parameters, owners, strict=True)}
                )


EVERY = [
    Route(method, pattern.name, tuple(pattern.pattern.converters))
    for pattern in urlpatterns
    for method in ("get", "post", "put", "patch", "delete")
    if hasattr(pattern.callback.view_class, method)
]
GUARDED = [route for route in EVERY if route.name not in NEED_NO_SESSION]
