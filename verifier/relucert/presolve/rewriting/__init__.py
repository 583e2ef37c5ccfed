"""Which rewrites to tell. Each keeps a form's value, and makes intervals on it tighter or cheaper.

No choice here can make a proof wrong, and a checker knows none of them.
"""
