"""The numerical core: arrays in, a certified result out.

`problem`, `outcome` and `catalogue` load no compiled code, so a server can validate with them.
"""
