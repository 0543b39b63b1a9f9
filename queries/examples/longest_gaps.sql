-- The ten longest stretches in which a GPU ran no kernel, on any stream.
WITH ordered AS (
    SELECT device, start_ns, short_name,
           max(end_ns) OVER (PARTITION BY device ORDER BY start_ns
                             ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING) AS busy_until_ns
    FROM kernels
    WHERE start_ns IS NOT NULL
)
SELECT device, busy_until_ns AS from_ns, start_ns - busy_until_ns AS gap_ns,
       short_name AS next_kernel
FROM ordered
WHERE gap_ns > 0
ORDER BY gap_ns DESC
LIMIT 10;
