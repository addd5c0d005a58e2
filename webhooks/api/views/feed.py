from rest_framework.request import Request
from rest_framework.response import Response

from webhooks.api.serializers import feed as serializers
from webhooks.api.views.base import MerchantView, SendingView, operation
from webhooks.history import feed
from webhooks.history.feed_cursor import Cursor
from webhooks.models import Endpoint


class Feed(MerchantView):
    @operation(
        "read_feed", {200: serializers.FeedPage}, query=serializers.FeedQuery, refusals=[410]
    )
    def get(self, request: Request) -> Response:
        """Poll for events.

        It needs no endpoint. Pass each answer's `cursor` to the next call, and no event is skipped,
        however late it was committed. Drop repeated ids, as a receiver does. A cursor that is
        further behind than events are kept gets 410.
        """
        test = self.query.get("mode") == Endpoint.Mode.TEST
        if "cursor" in self.query:
            cursor = Cursor.decode(self.query["cursor"], self.merchant_id, test=test)
        elif self.query.get("since") == serializers.NOW:
            cursor = feed.start_now(self.merchant_id, test=test)
        else:
            cursor = feed.start_at(self.merchant_id, self.query.get("since"), test=test)
        page = feed.read(
            self.merchant_id, cursor, self.query["limit"], self.query.get("versions", {})
        )
        return Response(
            {
                "results": serializers.FeedEntry(page.entries, many=True).data,
                "cursor": page.cursor.encode(self.merchant_id),
                "more": page.more,
            }
        )


class FeedSamples(SendingView):
    @operation("add_feed_sample", {201: serializers.FeedEntry}, body=serializers.NewFeedSample)
    def post(self, request: Request) -> Response:
        """Put a sample event in the feed.

        It carries `"test": true`. No endpoint gets it, and it is in no list or statistic.
        """
        sample = feed.add_sample(self.actor, self.merchant_id, **self.body)
        return Response(serializers.FeedEntry(sample).data, 201)
