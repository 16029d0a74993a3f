"""The beam search, and the scheduler that decides which search takes the next step.

Read `loop.py` first, which is one search. `beams.py` chooses what that search refines and fits, `scorer.py` turns fits
into bits, and `scheduler.py` interleaves the searches of one table.
"""
