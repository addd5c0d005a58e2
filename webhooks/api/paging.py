"""The API's lists: their query parameters, and one page as an answer."""

from collections.abc import Callable, Iterable, Sequence
from functools import cache
from typing import Any
from uuid import UUID

from django.db.models import QuerySet
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.utils.urls import replace_query_param

from webhooks.api.serializers.base import Input, Line, Moment, Output
from webhooks.contract.refusals import Invalid
from webhooks.history.paging import Row, Window, next_cursor, read_cursor
from webhooks.http import page_size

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


class Range(Input):
    since = Moment(required=False, help_text="From this time on. UTC unless it has an offset.")
    until = Moment(
        end=True, required=False, help_text="Before this time. A bare date includes that day."
    )

    def validate(self, attrs: dict[str, Any]) -> dict[str, Any]:
        if "since" in attrs and "until" in attrs and attrs["since"] > attrs["until"]:
            raise Invalid("must be before until.", "since")
        return attrs


class Period(Paging, Range):
    pass


@cache
def page_of(serializer: type[Output]) -> type[Output]:
    following = serializers.URLField(allow_null=True, help_text="The next page, if there is one.")
    fields = {"results": serializer(many=True), "next": following}
    return type(f"{serializer.__name__}Page", (Output,), fields)


def page(
    request: Request,
    query: dict[str, Any],
    serializer: type[Output],
    fetch: QuerySet[Row] | Callable[[Window], Sequence[Row]],
    *,
    time: str = "created_at",
    id_type: Callable[[str], object] = UUID,
    measure: Callable[[Sequence[Row]], Iterable[int]] = lambda rows: [0] * len(rows),
    load: Callable[[Sequence[Row]], Sequence[Row]] = list,
    context: Callable[[Sequence[Row]], dict[str, Any]] = lambda rows: {},
) -> Response:
    """For large rows, `fetch` leaves out the large fields and `measure` gives their bytes.

    `load` then completes only the rows that are shown, and `context` gives their serializer's.
    """
    limit = query["limit"]
    after = read_cursor(query.get("cursor"), id_type)
    window = Window(limit + 1, after, query.get("since"), query.get("until"))
    rows = fetch(window) if callable(fetch) else window.of(fetch, time)
    shown = rows[: page_size.rows_that_fit(measure(rows[:limit]))]
    cursor = next_cursor(rows, len(shown), time)
    following = cursor and replace_query_param(request.build_absolute_uri(), "cursor", cursor)
    results = serializer(load(shown), many=True, context=context(shown)).data
    return Response({"results": results, "next": following})
