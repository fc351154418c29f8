"""The HTTP API that an application mounts, through which each signed-in user reaches their own memory."""
