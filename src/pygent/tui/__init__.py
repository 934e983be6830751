"""The terminal app. It shows events and answers approvals, and holds no agent logic."""
