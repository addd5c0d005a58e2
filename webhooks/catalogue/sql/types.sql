SELECT type.name, version, live, sunset_at, checks_formats, CAST("schema" AS text)
FROM given
JOIN webhooks_eventtype AS type ON type.name = given.name
ORDER BY version
