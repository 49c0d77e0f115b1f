-- After debug.sql: the requests in the order in which each descriptor replays them.
SELECT class AS key, line FROM lines ORDER BY class, time, CASE WHEN ties_as_text THEN details END, log_order;
