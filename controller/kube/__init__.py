"""A controller runtime: client, informers, work queues, leader election. Knows none of our kinds."""
