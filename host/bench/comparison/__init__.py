"""Times the peers on the cases that dynreduce-bench has measured, and compares them with it."""
