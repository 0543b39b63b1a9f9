-- Where host events happened, by thread id, in the same form as streams.sql.
SELECT id, process_id, NULL, tid, NULL, name FROM raw_threads ORDER BY id;
