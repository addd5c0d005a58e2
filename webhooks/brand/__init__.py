"""The platform's name, logo, colour and dashboard, as pages and emails show them."""
