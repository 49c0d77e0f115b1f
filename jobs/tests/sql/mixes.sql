SELECT fd_header(fd_mix(descriptor, 1, 1, 'add', class), 'requests') FROM read_stdtime('classes')
----
2000

-- An aggregate gives one result, or one refusal, in any order.
SELECT fd_mix(descriptor, 1, 1, 'add', class, CASE class WHEN 'web' THEN 'equalize' ELSE 'as-is' END)
FROM (SELECT * FROM read_stdtime('classes') ORDER BY class LIMIT 9)
----
error 1: durations

SELECT fd_mix(descriptor, 1, 1, 'add', class, CASE class WHEN 'web' THEN 'equalize' ELSE 'as-is' END)
FROM (SELECT * FROM read_stdtime('classes') ORDER BY class DESC LIMIT 9)
----
error 1: durations

SELECT fd_mix(descriptor, 1, 1, 'add', class)
FROM (VALUES ('x')) AS t (class) LEFT JOIN read_stdtime('classes') USING (class)
----
error 1: x: it has no descriptor
