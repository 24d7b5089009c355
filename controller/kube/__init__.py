"""A controller runtime: client, informers, queues, leader election. Knows none of our kinds."""
