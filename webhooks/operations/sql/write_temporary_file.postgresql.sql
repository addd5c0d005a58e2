-- PostgreSQL keeps a function's rows in a temporary file once they exceed work_mem. That needs no
-- privilege and leaves no dead rows. With no temp_tablespaces, the file is on the database's disk.
SET LOCAL work_mem = '64kB';
SET LOCAL temp_tablespaces = '';
SELECT count(*) FROM unnest(array_fill(repeat('x', 1024), ARRAY[%(bytes)s / 1024]))
