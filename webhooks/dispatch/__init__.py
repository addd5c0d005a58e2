"""Sending deliveries: follow the commits, and claim nothing. Start reading at `loop`.

Three threads share the work. The loop reads the database and decides what to send. The transport's
sender owns the sockets and waits on nothing else, because a pause there would turn every answer in
flight into a time-out. The recorder writes the answers down.
"""
