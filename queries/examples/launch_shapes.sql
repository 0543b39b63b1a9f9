-- Each kernel's launch configurations, with the estimated occupancy of each.
SELECT short_name, grid_x * grid_y * grid_z AS blocks, block_x * block_y * block_z AS threads,
       registers_per_thread, static_shared_bytes + dynamic_shared_bytes AS shared_bytes,
       round(avg(occupancy), 3) AS est_occupancy, count(*) AS launches, sum(duration_ns) AS total_ns
FROM kernels
GROUP BY name, blocks, threads, registers_per_thread, shared_bytes
ORDER BY total_ns DESC;
