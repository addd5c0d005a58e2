"""Lists, newest first. A cursor names the last row seen, so new rows never shift a page."""

import base64
from collections.abc import Callable, Iterable, Sequence
from datetime import datetime
from functools import cache
from typing import Any
from uuid import UUID

from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.utils.urls import replace_query_param

from webhooks import page_size
from webhooks.api.shapes.base import Input, Line, Moment, Shape
from webhooks.contract import typed_input
from webhooks.contract.refusals import Invalid
from webhooks.history import Row, Window

DEFAULT_LIMIT = 50
MAX_LIMIT = 250


class Paging(Input):
    limit = serializers.IntegerField(
        min_value=1,
        max_value=MAX_LIMIT,
        default=DEFAULT_LIMIT,
        help_text="The most rows in a page. It has fewer if they would pass 8 MiB.",
    )
    cursor = Line(
        2048, required=False, allow_blank=True, help_text="Follow `next`, which sets this."
    )


class Period(Paging):
    since = Moment(required=False, help_text="From this time on. UTC unless it has an offset.")
    until = Moment(
        end=True, required=False, help_text="Before this time. A bare date includes that day."
    )

    def validate(self, attrs: dict[str, Any]) -> dict[str, Any]:
        if "since" in attrs and "until" in attrs and attrs["since"] > attrs["until"]:
            raise Invalid("must be before until.", "since")
        return attrs


@cache
def page_of(shape: type[Shape]) -> type[Shape]:
    following = serializers.URLField(allow_null=True, help_text="The next page, if there is one.")
    fields = {"results": shape(many=True), "next": following}
    return type(f"{shape.__name__}Page", (Shape,), fields)


def page(
    request: Request,
    query: dict[str, Any],
    shape: type[Shape],
    fetch: Callable[[Window], Sequence[Row]],
    *,
    time: str = "created_at",
    id_type: Callable[[str], object] = UUID,
    measure: Callable[[Sequence[Row]], Iterable[int]] = lambda rows: [0] * len(rows),
    load: Callable[[Sequence[Row]], Sequence[Row]] = list,
) -> Response:
    """For large rows, `fetch` leaves out the large fields and `measure` gives their bytes.

    `load` then completes only the rows that are shown.
    """
    limit = query["limit"]
    after = _position(query["cursor"], id_type) if query.get("cursor") else None
    # One row more than is shown tells whether another page follows.
    rows = fetch(Window(limit + 1, after, query.get("since"), query.get("until")))
    shown = rows[: page_size.rows_that_fit(measure(rows[:limit]))]
    following = None
    if len(rows) > len(shown):
        last = shown[-1]
        position = f"{getattr(last, time).isoformat()}|{last.pk}"
        cursor = base64.urlsafe_b64encode(position.encode()).decode().rstrip("=")
        following = replace_query_param(request.build_absolute_uri(), "cursor", cursor)
    return Response({"results": shape(load(shown), many=True).data, "next": following})


def _position(cursor: str, id_type: Callable[[str], object]) -> tuple[datetime, object]:
    try:
        time, id = base64.urlsafe_b64decode(cursor + "==").decode().split("|", 1)
        return typed_input.moment(time, "cursor"), id_type(typed_input.line(id, "cursor"))
    except (ValueError, Invalid):
        raise Invalid("is not one of this list's. Follow `next` as it is.", "cursor") from None
