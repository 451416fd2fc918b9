EXPLAIN {{statement}}
