"""Asks for /healthz every 5 ms until its input ends, and prints the slowest answer's seconds."""

import select
import sys
import time
from http.client import HTTPConnection

if __name__ == "__main__":
    connection, slowest = HTTPConnection(sys.argv[1]), 0.0
    print("started", flush=True)
    while not select.select([sys.stdin], [], [], 0.005)[0]:
        began = time.perf_counter()
        connection.request("GET", "/healthz")
        connection.getresponse().read()
        slowest = max(slowest, time.perf_counter() - began)
    print(slowest)
