"""The programs that the benchmark times. contest.py says what a suite defines."""
