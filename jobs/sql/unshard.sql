-- footprint unshard: the share is 1/F, or F with --multiply.
COPY (SELECT class, fd_resize(descriptor, $share) AS descriptor FROM read_stdtime($descriptors))
TO $output STORED AS STDTIME OPTIONS (one_file $one_file);
