"""Run the checks, judge them against the limits, and write, sign and verify the result.

Import from the modules: signing and verifying must not wait for pandas to load.
"""
