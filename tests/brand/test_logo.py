SVG = b'<svg xmlns="http://www.w3.org/2000/svg"/>'


def test_a_logo_file_is_served_and_can_run_no_script(client, settings, tmp_path):
    settings.WEBHOOKS_BRAND_LOGO = tmp_path / "logo.svg"
    settings.WEBHOOKS_BRAND_LOGO.write_bytes(SVG)

    logo = client.get("/brand/logo")

    assert (logo.content, logo["Content-Type"]) == (SVG, "image/svg+xml")
    assert logo["Content-Security-Policy"] == "sandbox"


def test_a_logo_elsewhere_is_the_only_thing_that_pages_may_load_from_there(client, settings, db):
    settings.WEBHOOKS_BRAND_LOGO = "https://cdn.acme.example/logo.png"

    for path in ("/portal/enter/", "/catalogue", "/docs"):
        page = client.get(path)
        assert settings.WEBHOOKS_BRAND_LOGO in page.text
        [rule] = [each for each in page["Content-Security-Policy"].split("; ") if "acme" in each]
        assert rule.startswith("img-src 'self' https://cdn.acme.example")


def test_with_nothing_set_there_is_no_logo_or_colour_to_serve(client):
    assert [client.get(f"/brand/{name}").status_code for name in ("logo", "colors.css")] == [
        404
    ] * 2
