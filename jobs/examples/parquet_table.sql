-- A descriptor for each tenant in a Parquet table that has column names of its own.
--   footprint run parquet_table.sql --set table=reads.parquet --set output=tenants
COPY (
  SELECT class, descriptor
  FROM stack_distance((SELECT * FROM read_parquet($table)),
                      class => tenant, time => read_at, id => blob, size => length)
) TO $output STORED AS STDTIME;
