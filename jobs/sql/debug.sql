-- footprint compute --debug-dump and --debug-sort: the requests as text.
CREATE VIEW requests AS
SELECT class, routing_key, time, log_order, ties_as_text,
       concat_ws(':', md5, size, bytes, coalesce(cpcode, 0), coalesce(serial, 0), coalesce(max_age, -1)) AS details
FROM cdn_logs($logs)
WHERE $where;

CREATE VIEW lines AS
SELECT *, concat(routing_key, ':', time::bigint / 1000, '.', lpad((time::bigint % 1000)::text, 3, '0'), ':', details) AS line
FROM requests;
