-- The processes, by id. end_ns is null while one is still being recorded.
SELECT id, pid, rank, end_ns, command FROM raw_processes ORDER BY id;
