"""Drafts in the app: their list in the panel, and a screen for the conversation of each."""
