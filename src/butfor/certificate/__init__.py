"""Run the checks, judge them against the limits, and write, sign and verify the result."""
