-- CUDA calls that returned an error. 600 only means that queried work is still running.
SELECT name, result, count(*) AS calls, min(start_ns) AS first_ns
FROM api_calls
WHERE result NOT IN (0, 600)
GROUP BY name, result
ORDER BY first_ns;
