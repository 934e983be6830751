"""The sandbox's network: a proxy that leads out, and forwarded ports that lead in.

Both run in pygent's own process. The sandbox has no route of its own, so without them its network is closed.
"""
