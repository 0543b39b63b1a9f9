-- Names of calls, ranges and domains, each with the first id that has the same text.
SELECT id, text, min(id) OVER (PARTITION BY text) FROM raw_strings ORDER BY id;
