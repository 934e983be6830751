"""The agent itself: its loop, dispatch, permissions and providers."""
