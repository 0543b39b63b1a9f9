-- How long each graph's replays take on the GPU, and how much they vary.
SELECT pid, graph_id, count(*) AS launches, median(duration_ns) AS median_ns,
       percentile(duration_ns, 99) AS p99_ns
FROM graph_launches
GROUP BY process_id, graph_id
ORDER BY sum(duration_ns) DESC;
