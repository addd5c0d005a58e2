"""The event types that may be published, their versions, and the schemas that data must fit."""

from webhooks.catalogue.snapshot import Catalogue, CataloguedType, Schema, refusal

__all__ = ["Catalogue", "CataloguedType", "Schema", "refusal"]
