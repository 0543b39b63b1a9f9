-- Bandwidth by direction and size. Small copies are bound by latency, and are worth batching.
SELECT direction,
       CASE WHEN bytes < 4096 THEN 'under 4 KiB' WHEN bytes < 1048576 THEN 'under 1 MiB'
            ELSE '1 MiB and more' END AS size,
       count(*) AS copies, sum(duration_ns) AS total_ns,
       round(1.0 * sum(bytes) / sum(duration_ns), 2) AS gb_per_s
FROM memcpys
WHERE duration_ns > 0
GROUP BY direction, size
ORDER BY direction, min(bytes);
