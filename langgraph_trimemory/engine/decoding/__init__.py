"""The layers again, for one token at a time.

A step of decoding is many small operations, each of which costs more to call than to compute. So here every buffer
and every view is made once, and the state is changed in place. The tests hold the results to those of `layers/`.
"""
