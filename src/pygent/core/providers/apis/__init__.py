"""The model APIs. Each makes one attempt at a request; `LLMProvider` has the retries and timeouts."""
