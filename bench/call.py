"""`call.py SETUP EXPRESSION TIMES` prints the seconds of each call and the last value as JSON."""

import json
import sys
import time

if __name__ == "__main__":
    setup, expression, times = sys.argv[1:]
    names: dict[str, object] = {}
    exec(setup, names)
    seconds = []
    for _ in range(int(times)):
        started = time.perf_counter()
        value = eval(expression, names)
        seconds.append(time.perf_counter() - started)
    print(json.dumps([seconds, value]))
