from django.db import migrations


class Migration(migrations.Migration):
    dependencies = [
        ("desk", "0001_initial"),
    ]

    operations = [
        migrations.AlterModelOptions(
            name="ability",
            options={
                "default_permissions": (),
                "managed": False,
                "permissions": (
                    ("view_payloads", "Can see payloads and responses"),
                    ("resend", "Can retry, redeliver, recover and replay dead letters"),
                    ("manage_endpoints", "Can ping, disable and enable endpoints"),
                    ("export", "Can export lists as CSV"),
                    ("replay_rejected", "Can replay rejected publishes"),
                    ("revoke_keys", "Can revoke API keys"),
                    ("erase", "Can export and erase a merchant's data"),
                    ("admit_merchants", "Can create merchants, their keys and portal links"),
                ),
            },
        ),
    ]
