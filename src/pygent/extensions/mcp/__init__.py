"""The Model Context Protocol client. The SDK is slow to import, so the modules that use it are imported late."""
