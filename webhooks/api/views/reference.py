from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_safe
from drf_spectacular.utils import extend_schema
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from webhooks.api.openapi import asyncapi, document
from webhooks.catalogue import listing

# People paste keys into this page, so it can load and call nothing but this service.
_ONLY_OUR_FILES = "default-src 'self'; img-src 'self' data:; style-src 'self' 'unsafe-inline'"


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


@require_safe
def catalogue(request: HttpRequest) -> HttpResponse:
    context = {"types": listing.public_types()}
    response = render(request, "webhooks/catalogue/page.html", context)
    response["Content-Security-Policy"] = _ONLY_OUR_FILES
    return response


@require_safe
def docs(request: HttpRequest) -> HttpResponse:
    response = render(request, "webhooks/api/docs.html")
    response["Content-Security-Policy"] = _ONLY_OUR_FILES
    return response
