"""Asks the user to approve a call or to answer a question, without taking the keyboard from the input."""
