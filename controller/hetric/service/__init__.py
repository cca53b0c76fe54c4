"""The controller in process: its networks, their sessions, and what is stored and recorded of them."""
