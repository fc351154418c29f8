"""The gate's read-out for chat, in numpy: the encoder, the gate, the index and the scores.

It knows neither LangChain, nor a database, nor torch.
"""
