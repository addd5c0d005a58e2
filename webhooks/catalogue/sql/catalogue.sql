SELECT name, version, live, sunset_at, checks_formats, CAST("schema" AS text)
FROM webhooks_eventtype
ORDER BY version
