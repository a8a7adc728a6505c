"""Retentioneering's equivalents. Usage: python retentioneering_steps.py STEP VIEWS.parquet PAGE PAGE"""

import os
import sys

os.environ["RETENTIONEERING_NO_TRACK"] = "1"

import pandas as pd
from retentioneering import Eventstream

step, views_path, *pages = sys.argv[1:]
events = pd.read_parquet(views_path).rename(
    columns={"visitor": "user_id", "time": "timestamp", "page": "event"}
)
visits = Eventstream(events).split_sessions(timeout="30m")
if step == "next":
    visits.transition_graph_data("count", "session_id").loc[pages[0]]
elif step == "funnel":
    visits.funnel_data(pages, path_col="session_id")
