-- The lives of executable graphs, in time order. One call can instantiate and then upload.
SELECT time_ns, process_id, correlation_id, event, graph_id, nodes, bytes, while_paused
FROM raw_graph_events
ORDER BY time_ns, rowid;
