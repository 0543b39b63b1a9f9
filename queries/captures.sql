-- When the recording was on, in time order. A null process stands for all of them.
SELECT process_id, start_ns, end_ns FROM raw_captures WHERE start_ns IS NOT NULL ORDER BY start_ns;
