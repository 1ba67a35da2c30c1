"""Object stores on loopback: real servers, a proxy in front of them, and mocks of the role services."""
