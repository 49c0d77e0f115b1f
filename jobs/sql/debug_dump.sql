-- After debug.sql: the requests as they leave the parser.
SELECT routing_key AS key, line FROM lines;
