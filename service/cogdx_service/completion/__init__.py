"""How jobs end. It stands above the features, such as webhooks and assessments, that act when a job does."""
