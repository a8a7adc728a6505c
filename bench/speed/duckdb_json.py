"""Visits from an nginx JSON log, in DuckDB. Usage: python duckdb_json.py LOG VISITS.parquet"""

import sys

import duckdb

VISITS_QUERY = r"""
copy (
  with pages as (
    select hash(remote_addr, http_user_agent) as visitor, time, string_split(request, ' ')[2] as page
    from read_json($1, format = 'newline_delimited',
      columns = {time: timestamp, remote_addr: text, request: text, status: smallint, http_user_agent: text})
    where status in (200, 304) and not contains(http_user_agent, 'bot')
      and not regexp_matches(request, '\.(css|js|jpg|png)[ ?]')
  ), gaps as (
    select *, time - lag(time) over (partition by visitor order by time) as gap from pages
  ), numbered as (
    select *, count_if(gap >= interval 30 minute)
      over (partition by visitor order by time rows unbounded preceding) as visit
    from gaps
  )
  select visitor, visit, min(time), max(time), count(*), arg_min(page, time), arg_max(page, time)
  from numbered group by visitor, visit
) to $2 (format parquet)
"""

duckdb.execute(VISITS_QUERY, sys.argv[1:3])
