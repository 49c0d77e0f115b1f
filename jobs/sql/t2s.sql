-- footprint t2s: hit ratio by MiB.
COPY (SELECT class, fd_stdspace(descriptor, $icp) AS stdspace FROM read_stdtime($descriptors))
TO $output STORED AS STDSPACE OPTIONS (one_file $one_file);
