"""What is behind dynreduce.distributed. call.py has the course of a call."""
