"""The Model Context Protocol client. The SDK is slow to import, so only `connection` does so, in the background."""
