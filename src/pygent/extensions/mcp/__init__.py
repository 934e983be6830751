"""The Model Context Protocol client. The SDK takes seconds to import, so only `connection` does, in the background."""
