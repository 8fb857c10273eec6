"""The stored form of a certificate: plain, checked data that holds no person's row.

There is one module for each section. The report is drawn from these records alone.
"""
