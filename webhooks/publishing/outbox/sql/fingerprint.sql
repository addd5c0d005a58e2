-- It tells a row from any other that has had its id, as after a TRUNCATE or a fail-over, and is
-- the same in every time zone and on every server that holds the row.
encode(sha256(
    int8send(id) || timestamptz_send(coalesce(created_at, 'epoch'))
    || convert_to(coalesce(event::text, ''), getdatabaseencoding())
), 'hex')
