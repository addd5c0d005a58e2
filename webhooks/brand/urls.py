from django.urls import path

from webhooks.brand import views

urlpatterns = [
    path("logo", views.logo, name="brand-logo"),
    path("colors.css", views.colors, name="brand-colors"),
]
