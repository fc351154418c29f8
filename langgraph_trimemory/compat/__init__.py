"""Every read of a private name of LangGraph, LangChain or deepagents, each with a check that it still works.

Most of these names are keys that a call may rightly lack, so a renamed one would look like an absent one. A check
therefore tries its read where the answer is known, such as in a sample run of a real graph.
"""
