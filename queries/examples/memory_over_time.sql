-- Device memory in use after each allocation and free, ready to plot. Allocators are kept apart,
-- since a framework's blocks lie inside the driver's.
SELECT time_ns, device, allocator,
       sum(CASE operation WHEN 'allocate' THEN bytes ELSE -bytes END)
           OVER (PARTITION BY device, allocator ORDER BY time_ns) AS live_bytes
FROM allocations
WHERE memory_kind = 'device'
ORDER BY time_ns;
