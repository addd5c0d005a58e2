SELECT type.id, type.name, version, live, sunset_at, checks_formats, CAST("schema" AS text),
       CAST(lookup_fields AS text),
       (SELECT true FROM webhooks_publication WHERE version_id = type.id LIMIT 1)
FROM given
JOIN webhooks_eventtype AS type ON type.name = given.name
ORDER BY version
