-- What if one class triples? Once as three times the requests for the same objects, and once as
-- three times the objects, each as popular as today's.
--   footprint run what_if_it_triples.sql --set run=classes --set class=video --set size=8GiB --set output=mixes
CREATE TABLE mixes AS
SELECT scenario.name AS class,
       fd_mix(descriptor,
              CASE WHEN run.class = $class THEN scenario.rate ELSE 1 END,
              CASE WHEN run.class = $class THEN scenario.catalogue ELSE 1 END) AS descriptor
FROM read_stdtime($run) AS run
CROSS JOIN (VALUES ('today', 1, 1), ('triple-rate', 3, 1), ('triple-catalogue', 1, 3)) AS scenario (name, rate, catalogue)
-- A class that the run lacks would change nothing, so it gives no mix at all.
WHERE $class IN (SELECT class FROM read_stdtime($run))
GROUP BY scenario.name;

COPY mixes TO $output STORED AS STDTIME;

SELECT class AS scenario, round(100 * fd_hit_ratio(descriptor, $size), 1) AS hit_percent FROM mixes ORDER BY scenario;
