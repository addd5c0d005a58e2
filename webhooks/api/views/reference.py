from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_safe
from drf_spectacular.utils import extend_schema
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from webhooks.api.openapi import asyncapi, document
from webhooks.brand import identity
from webhooks.catalogue import listing


class OpenApiDocument(APIView):
    authentication_classes = ()

    @extend_schema(exclude=True)
    def get(self, request: Request) -> Response:
        return Response(document.build())


class AsyncApiDocument(APIView):
    authentication_classes = ()

    @extend_schema(exclude=True)
    def get(self, request: Request) -> Response:
        return Response(asyncapi.build())


def _only_our_files() -> str:
    """People paste keys into /docs, so it can run and call nothing but this service."""
    images = identity.image_sources()
    return f"default-src 'self'; img-src {images} data:; style-src 'self' 'unsafe-inline'"


@require_safe
def catalogue(request: HttpRequest) -> HttpResponse:
    context = {"types": listing.public_types()}
    response = render(request, "webhooks/catalogue/page.html", context)
    response["Content-Security-Policy"] = _only_our_files()
    return response


@require_safe
def docs(request: HttpRequest) -> HttpResponse:
    response = render(request, "webhooks/api/docs.html")
    response["Content-Security-Policy"] = _only_our_files()
    return response
