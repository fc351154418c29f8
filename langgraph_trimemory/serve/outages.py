"""What a remote client is told when the memory cannot answer."""

import logging

from langgraph_trimemory import TriMemoryError

logger = logging.getLogger(__name__)


def outage_notice(error: TriMemoryError) -> str:
    """Log the error, which may name a host or a path, and return words that name neither."""
    logger.error("The memory could not answer a request. %s", error)
    return "The memory cannot be used at the moment. Try again later."
