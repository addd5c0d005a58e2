from django.apps.registry import Apps
from django.db import migrations
from django.db.backends.base.schema import BaseDatabaseSchemaEditor

# At the stock 2 ms, autovacuum takes half a core in bursts, which delay deliveries at the peak.
# At 10 ms it can still write 8 MB/s for each table, three times what the peak adds to any.
TABLES = ("event", "delivery", "attempt")
DELAY_MS = 10


def tune(apps: Apps, editor: BaseDatabaseSchemaEditor) -> None:
    if editor.connection.vendor != "postgresql":
        return
    for table in TABLES:
        editor.execute(
            f"ALTER TABLE webhooks_{table} SET (autovacuum_vacuum_cost_delay = {DELAY_MS})"
        )


class Migration(migrations.Migration):
    dependencies = (("webhooks", "0003_unchecked_bodies"),)

    operations = (migrations.RunPython(tune, migrations.RunPython.noop),)
