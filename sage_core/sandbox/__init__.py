"""The sandbox: one policy for every runtime, held by the operating system.

`policy` and `variables` say what a program may see, and `bubblewrap` and `seatbelt` put that to
Linux and macOS. Its only ways out are `proxy`, the turn's relay and `repository`.
"""
