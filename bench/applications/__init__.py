"""Records Chromium on real web applications behind nginx, and scores footpath's clicks against the truth.

python -m bench.applications record [NAME...]
python -m bench.applications score [NAME...]
"""
