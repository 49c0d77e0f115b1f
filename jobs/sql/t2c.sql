-- footprint t2c: hit ratio by objects.
COPY (SELECT class, fd_stdcount(descriptor, $icp) AS stdcount FROM read_stdtime($descriptors))
TO $output STORED AS STDCOUNT OPTIONS (one_file $one_file);
