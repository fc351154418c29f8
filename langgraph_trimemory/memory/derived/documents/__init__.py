"""Documents: reading their formats, finding them in a message's attachments, and removing them."""
