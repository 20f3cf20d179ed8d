"""What watching over a program takes, for a service on a host and for a job in a pod alike."""
