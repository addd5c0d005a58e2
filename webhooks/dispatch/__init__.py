"""Sending deliveries, thousands at a time.

Two threads share the work. `loop` owns the database: it records answers, finds the endpoints in its
`shards` that have work (`discovery`), and claims what the `scheduler` chooses. The transport's
sender owns the sockets and waits on nothing else, because a pause there would turn every answer in
flight into a time-out.
"""
